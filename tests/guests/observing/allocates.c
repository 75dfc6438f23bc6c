/* A known split of allocation. `three` and `one` take turns at objects of one size, so the first of
 * each run of slots always comes from the same one. They get 72 and 24 MiB, and `large` 24 MiB. */
#include "../check.h"

enum { ROUNDS = 24 * MIB / 128 };

static void *volatile kept;

NOINLINE static void three(void) { kept = cowrt_alloc(128); }
NOINLINE static void one(void) { kept = opaque(cowrt_alloc(128)); }
NOINLINE static void large(void) { kept = cowrt_alloc_noscan(MIB); }

NOINLINE static void outer(void) {
  for (int round = 0; round < ROUNDS; round++) {
    one();
    three(), three(), three();
    if (round % (ROUNDS / 24) == 0) large();
  }
}

int main(void) {
  outer();
  puts("ok");
}

/* A generic routine moves the last element of an array to the front, one byte lane at a time, while
 * another goroutine allocates. */
#include "../../check.h"

enum { N = 64, WORDS = 4000 };
static unsigned *items[N];
static volatile size_t width = sizeof items[0];

NOINLINE static void last_to_front(char *base, size_t count, size_t size) {
  for (size_t lane = 0; lane < size; lane++) {
    char kept = base[(count - 1) * size + lane];
    for (size_t i = count - 1; i > 0; i--) base[i * size + lane] = base[(i - 1) * size + lane];
    base[lane] = kept;
  }
}

static void churn(UNUSED void *unused) {
  for (;;) {
    for (int i = 0; i < 64; i++) {
      unsigned *junk = cowrt_alloc_noscan(WORDS * 4);
      junk[0] = 0xdead;
    }
    cowrt_yield();
  }
}

NOINLINE static void fill(void) {
  for (int i = 0; i < N; i++) (items[i] = cowrt_alloc_noscan(WORDS * 4))[0] = 1000 + i;
}

int main(void) {
  fill();
  cowrt_go(churn, 0);
  for (int round = 1; round <= 20000; round++) {
    last_to_front((char *)items, N, width);
    for (int i = 0; i < N; i++) CHECK_EQ(items[(i + round) % N][0], 1000 + i);
  }
  puts("ok");
}

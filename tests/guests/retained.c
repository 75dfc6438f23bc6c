/* Leaks a list, which only a word that points into the middle of its first node keeps. It prints where
 * that word is, and what it holds. */
#include "check.h"

static char *volatile inner;
static void **volatile last;

static void start(UNUSED void *unused) {
  last = cowrt_alloc(KIB);
  inner = (char *)last + 100;
  printf("%p at %p\n", (void *)inner, (void *)&inner);
  fflush(stdout);
}

int main(void) {
  cowrt_join(cowrt_spawn(start, NULL));
  for (int i = 0; i < 150 * KIB; i++) {
    void **next = cowrt_alloc(KIB);
    *last = next;
    last = next;
  }
}

/* Recursion in a function that adds up many integers. Any local that the pass adds to keep an
 * addend must count towards the depth, or the engine's stack overflows. */
#include "../../check.h"

#define S4(i) (a[i] + a[i + 1] + a[i + 2] + a[i + 3])
#define S16(i) (S4(i) + S4(i + 4) + S4(i + 8) + S4(i + 12))
#define S64(i) (S16(i) + S16(i + 16) + S16(i + 32) + S16(i + 48))
#define S256(i) (S64(i) + S64(i + 64) + S64(i + 128) + S64(i + 192))

static unsigned table[512];

NOINLINE unsigned walk(unsigned *a, int depth) {
  if (depth == 0) return 0;
  unsigned sum = S256(0);
  a[depth & 255] = sum;
  unsigned below = walk(a, depth - 1);
  a[0] = sum;
  return below * 3 + 1;
}

int main(void) {
  *(volatile char *)cowrt_alloc(8) = 1;
  unsigned *volatile a = table;
  printf("%u\n", walk(a, 5000));
}

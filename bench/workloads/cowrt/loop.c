/* A minimal arithmetic loop: the worst case for a poll on every back edge. Uses nothing of cowrt,
 * so that it also builds as its own uninstrumented twin. */
#include <stdint.h>
#include <stdio.h>

#include "../c/report.h"

/* Volatile, so that the pure call can be neither folded nor moved past a reading of the clock. */
static volatile int32_t iterations = 200000000;
static volatile uint32_t check;

__attribute__((noinline)) static uint32_t spin(int32_t n) {
  uint32_t x = 1;
  for (int32_t i = 0; i < n; i++) x = (x ^ (uint32_t)i) * 1664525 + 1013904223;
  return x;
}

int main(void) {
  long long start = microseconds();
  check = spin(iterations);
  printf("loop check %u us %lld\n", check, microseconds() - start);
}

/* The work of loop.c, shared by two goroutines while a timer is pending: every slow path switches,
 * and must look after the timer. Each does half the iterations, so the time compares with loop's. */
#include <cowrt.h>
#include <stdint.h>
#include <stdio.h>

#include "../c/report.h"

/* Volatile, so that the pure call can be neither folded nor moved past a reading of the clock. */
static volatile int32_t iterations = 100000000;
static volatile uint32_t checks[2];

__attribute__((noinline)) static uint32_t spin(int32_t n) {
  uint32_t x = 1;
  for (int32_t i = 0; i < n; i++) x = (x ^ (uint32_t)i) * 1664525 + 1013904223;
  return x;
}

static void half(void *which) { checks[(intptr_t)which] = spin(iterations); }

int main(void) {
  long long start = microseconds();
  cowrt_timer_start(3600 * 1000000000LL, half, NULL);
  cowrt_goroutine other = cowrt_spawn(half, (void *)1);
  half(NULL);
  cowrt_join(other);
  printf("preempted check %u us %lld\n", checks[0] + checks[1], microseconds() - start);
}

/* The stopwatch, the random numbers and the result line of the workloads in this directory. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../c/report.h"

#define NOINLINE __attribute__((noinline))
typedef uint32_t u32;

static u32 seed = 12345;

/* It gives 30 bits. */
static inline u32 rnd(void) {
  seed ^= seed << 13, seed ^= seed >> 17, seed ^= seed << 5;
  return seed >> 2;
}

static inline u32 mix(u32 check, u32 value) { return check * 31 + value; }

static long long started, last_lap, stall;

static inline void begin(void) {
  warm_the_clock();
  started = last_lap = microseconds();
}

static inline void lap(void) {
  long long now = microseconds();
  if (now - last_lap > stall) stall = now - last_lap;
  last_lap = now;
}

static inline void report(const char *name, u32 check) {
  printf("%s%s check %u us %lld", name, SUFFIX, check, microseconds() - started);
  if (stall) printf(" stall_us %lld", stall);
  printf("\n");
}

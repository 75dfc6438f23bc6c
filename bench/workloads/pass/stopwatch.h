/* Times a piece of work, and prints its line. */
#include <stdint.h>
#include <stdio.h>

#include "../c/report.h"

#define NOINLINE __attribute__((noinline))

typedef uint32_t u32;

static inline u32 mix(u32 hash, u32 value) { return hash * 31 + value; }

static NOINLINE void measure(const char *name, u32 (*work)(void)) {
  long long start = microseconds();
  u32 check = work();
  printf("%s check %u us %lld\n", name, check, microseconds() - start);
  fflush(stdout);
}

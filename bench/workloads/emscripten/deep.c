/* Waits for a promise that is already settled, under 200 frames that each have live locals. */
#include <emscripten.h>
#include <stdio.h>

#include "../c/report.h"

enum { FRAMES = 200, COUNT = 200000 };

EM_ASYNC_JS(unsigned, echo, (unsigned number), { return number; });

static volatile unsigned salt = 1;

__attribute__((noinline)) static unsigned descend(int depth, int waits) {
  unsigned own = salt + depth, sum = 0;
  if (depth > 0) return descend(depth - 1, waits) % 1000003 + own;
  while (waits--) sum += echo(waits);
  return sum;
}

static void measure(const char *name, int descents) {
  long long start = microseconds();
  unsigned check = 0;
  for (int round = 0; round < descents; round++) check += descend(FRAMES, COUNT / descents);
  printf("%s check %u us %lld\n", name, check, microseconds() - start);
}

int main(void) {
  measure("staying", 1);
  measure("descending", COUNT);
}

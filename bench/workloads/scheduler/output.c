/* Output to a pipe: 200,000 buffered lines, and then 10,000 that are flushed one by one. Unless PLAIN is defined, a
 * second goroutine sleeps in a loop, as a ticker does. */
#include "../heap/stopwatch.h"

#ifndef PLAIN
#include <cowrt.h>

static void tick(void *unused) {
  for (;;) cowrt_sleep(10000000);
}
#endif

static void print(const char *name, u32 lines, int flushes) {
  u32 check = 0;
  begin();
  for (u32 i = 0; i < lines; i++) {
    check += printf("line %u of %s: %08x\n", i, "output", i * 2654435761u);
    if (flushes) fflush(stdout);
  }
  report(name, check);
}

int main(void) {
#ifndef PLAIN
  cowrt_go(tick, 0), cowrt_yield();
#endif
  print("printf", 200000, 0);
  print("flush", 10000, 1);
}

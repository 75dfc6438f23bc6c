/* A known split of time, for a clock that moves only when it is read: `three` takes three times as
 * long as `one`. They are called below frames that a sleep has saved, and below a recursion. */
#include "../check.h"

static volatile unsigned sink;

static inline __attribute__((always_inline)) void spend(int readings) {
  for (int i = 0; i < readings; i++) {
    cowrt_now();
    for (volatile int j = 0; j < 100; j++) sink += j;
  }
}

NOINLINE static void three(void) { spend(3000); }
NOINLINE static void one(void) { spend(1000); }

NOINLINE static void descend(int depth) {
  if (depth > 0) {
    descend(depth - 1);
  } else {
    three();
    one();
  }
  sink++;
}

NOINLINE static void wakes(void) {
  cowrt_sleep(50 * MILLISECOND);
  descend(2);
  sink++;
}

NOINLINE static void outer(void) {
  for (int round = 0; round < 20; round++) wakes();
}

int main(void) {
  outer();
  puts("ok");
}

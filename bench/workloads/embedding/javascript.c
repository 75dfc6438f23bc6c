/* What the figures of the npm package call. */
#include "leaves.c"
#include <cowrt.h>

static void spin(void *unused) {
  (void)unused;
  for (volatile unsigned turns = 0;; turns++) {}
}

static void allocate(void *unused) {
  (void)unused;
  for (void *volatile latest;;) latest = cowrt_alloc(32), (void)latest;
}

/* Three that only compute, and one that keeps the collector busy. */
COWRT_EXPORT("start_spinners") void start_spinners(void) {
  for (int i = 0; i < 3; i++) cowrt_go(spin, 0);
  cowrt_go(allocate, 0);
}

/* Fills its output pipe, then returns with a byte still to flush, beside a goroutine that must not
 * run after that. */
#include <unistd.h>

#include "check.h"

static char block[MIB];
static volatile bool has_returned;

static void outlives_main(UNUSED void *unused) {
  while (!has_returned) cowrt_sleep(MILLISECOND);
  _Exit(7);
}

static void ends_at_once(UNUSED void *unused) {}

int main(void) {
  /* Node leaves a descriptor non-blocking once it has been polled. */
  cowrt_go(ends_at_once, NULL);
  CHECK_EQ(write(1, block, 1), 1);
  cowrt_yield();
  CHECK_EQ(write(1, block, MIB - 1), MIB - 1);

  cowrt_go(outlives_main, NULL);
  static char buffer[MIB];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  fwrite(block, 1, MIB / 2, stdout);
  has_returned = true;
}

/* Drops an object with a finalizer, and waits for input that comes only once that has run. With an
 * argument there is a second goroutine, so the wait goes through the poller. */
#include <unistd.h>

#include "cases.h"

static void announce(UNUSED void *object, UNUSED void *data) { puts("finalized"), fflush(stdout); }
static void drop_object(void) { cowrt_finalizer_set(cowrt_alloc(8), announce, NULL); }
static void park(UNUSED void *unused) { cowrt_park(); }

int main(int argc, UNUSED char **argv) {
  if (argc > 1) cowrt_go(park, NULL);
  char byte;
  in_goroutine(drop_object);
  CHECK_EQ(read(0, &byte, 1), 1);
  in_goroutine(drop_object);
  CHECK_EQ(getchar(), 'x');
}

/* Receives the host's events. */
#include "embedding.h"

void IMPORT(post_one)(void); /* posts an event from inside an import */

/* The sum of kind * value over the next `count` events. */
int64_t EXPORT(sum_events)(int count) {
  int64_t sum = 0;
  for (cowrt_event event; count-- > 0; sum += event.kind * event.value) {
    cowrt_chan_recv(cowrt_events(), &event);
  }
  return sum;
}

static volatile int64_t heard;

static void listen(void *unused UNUSED) { heard = sum_events(1); }

/* Spins until another goroutine has heard the event, and gives its kind * value. */
int64_t EXPORT(spin_until_heard)(void) {
  cowrt_go(listen, NULL);
  sleep_ms(1);
  host_post_one();
  while (!heard) {}
  return heard;
}

/* Ten million values through a channel with 128 places. */
#include "workload.h"

static void produce(void *c) {
  for (u32 i = 0; i < 10000000; i++) put(c, i);
  cowrt_chan_close(c);
}

int main(void) {
  u32 check = 0;
  begin();
  cowrt_chan *c = chan_new(128);
  cowrt_go(produce, c);
  for (u32 v; cowrt_chan_recv(c, &v);) check = mix(check, v);
  report("buffered", check);
}

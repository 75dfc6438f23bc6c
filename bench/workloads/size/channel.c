/* The least program that has the collector, goroutines and a channel. */
#include <cowrt.h>

enum { COUNT = 1000000 };

static void produce(void *boxes) {
  for (int i = 0; i < COUNT; i++) {
    int *box = cowrt_alloc(sizeof *box);
    *box = i & 1;
    cowrt_chan_send(boxes, &box);
  }
  cowrt_chan_close(boxes);
}

int main(void) {
  cowrt_chan *boxes = cowrt_chan_new(sizeof(int *), 4);
  cowrt_go(produce, boxes);
  int odd = 0;
  for (int *box; cowrt_chan_recv(boxes, &box);) odd += *box;
  return odd != COUNT / 2 || cowrt_live_bytes() > 1000000;
}

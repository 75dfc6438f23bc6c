/* What the Wasmtime library is measured on. With BARE it has nothing of cowrt's. */
#ifdef BARE
#define COWRT_EXPORT(name) __attribute__((export_name(name)))
#define cowrt_poll()
#else
#include <cowrt.h>
#endif

COWRT_EXPORT("add") int add(int a, int b) { return a + b; }

/* It may suspend, so it runs as a goroutine. */
COWRT_EXPORT("add_with_poll") int add_with_poll(int a, int b) {
  cowrt_poll();
  return a + b;
}

#ifndef BARE
/* It also needs a segment of linear stack. */
COWRT_EXPORT("add_with_frame") int add_with_frame(int a, int b) {
  volatile int term = a;
  cowrt_poll();
  return term + b;
}

static cowrt_chan *requests;

static void serve(void *answers) {
  for (int *box; cowrt_chan_recv(requests, &box);) cowrt_chan_send(answers, box);
}

/* Uses the heap, a timer and channels, and leaves a goroutine waiting, as a plug-in would. */
COWRT_EXPORT("settle") int settle(int value) {
  cowrt_chan *answers = cowrt_chan_new(sizeof value, 0);
  int *box = cowrt_alloc(sizeof *box);
  *box = value;
  requests = cowrt_chan_new(sizeof box, 0);
  cowrt_go(serve, answers);
  cowrt_sleep(1000);
  cowrt_chan_send(requests, &box);
  cowrt_chan_recv(answers, &value);
  cowrt_collect();
  return value;
}
#endif

/* A command of WASI 0.3 that receives twice from a goroutine which sends SENDS times. */
#include <cowrt.h>
#include <stdio.h>
#include <stdlib.h>

#define RUN "wasi:cli/run@0.3.0"

COWRT_IMPORT("[export]" RUN, "[task-return]run") void run_return(int is_error);

static void send(void *channel) {
  for (int value = 1; value <= SENDS; value++) cowrt_sleep(1000000), cowrt_chan_send(channel, &value);
}

COWRT_EXPORT("[async-lift]" RUN "#run") int run(void) {
  cowrt_chan *channel = cowrt_chan_new(sizeof(int), 0);
  cowrt_go(send, channel);
  for (int count = 0, value; count < 2; count++) cowrt_chan_recv(channel, &value), printf("%d\n", value);
  fflush(stdout);
  run_return(0);
  return 0;
}

COWRT_EXPORT("[callback][async-lift]" RUN "#run") int callback(int kind, int waitable, int code) { abort(); }

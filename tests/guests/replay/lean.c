/* What it prints depends on where its workers are preempted. */
#include <cowrt.h>
#include <cowrt/freestanding.h>

enum { WORKERS = 3, ROUNDS = 4, STEPS = 30000 };

static unsigned trail;

static void work(void *done) {
  for (int round = 0; round < ROUNDS; round++) {
    for (int step = 0; step < STEPS; step++) {
      unsigned *box = cowrt_alloc(32);
      *box = step;
      trail = (trail ^ *box) * 16777619;
    }
    cowrt_print_number(trail);
    cowrt_print("\n");
    cowrt_sleep(100000);
  }
  cowrt_chan_send(done, NULL);
}

int main(void) {
  cowrt_chan *done = cowrt_chan_new(0, 0);
  for (int i = 0; i < WORKERS; i++) cowrt_go(work, done);
  for (int i = 0; i < WORKERS; i++) cowrt_chan_recv(done, NULL);
  cowrt_print_number(cowrt_live_bytes());
  cowrt_print(" bytes live\n");
}

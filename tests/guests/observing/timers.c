/* What it prints depends on when timers fall due, so only a replay repeats it. */
#include "../check.h"

static unsigned long long hash;
static cowrt_chan *done;

static void worker(void *number) {
  for (int i = 0; i < 200000; i++) {
    hash = (hash ^ (uintptr_t)cowrt_alloc(16 + i % 3 * 16) ^ (uintptr_t)number) * 0x100000001b3;
    if (i % 5000 == 0) cowrt_sleep(20000);
  }
  cowrt_heap_snapshot();
  cowrt_chan_send(done, NULL);
}

int main(void) {
  done = cowrt_chan_new(0, 0);
  for (uintptr_t number = 0; number < 3; number++) cowrt_go(worker, (void *)number);
  for (int number = 0; number < 3; number++) cowrt_chan_recv(done, NULL);
  printf("%llx\n", hash);
}

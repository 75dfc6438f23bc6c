/* A user's program: goroutines pass 64 MB of collected objects, of which little stays. */
#include <cowrt.h>

enum { WORKERS = 4, EACH = 1000, SIZE = 16 << 10 };

static void produce(void *results) {
  for (int i = 1; i <= EACH; i++) {
    int *box = cowrt_alloc(SIZE);
    *box = i;
    cowrt_chan_send(results, &box);
  }
}

COWRT_EXPORT("total") int total(int workers) {
  cowrt_chan *results = cowrt_chan_new(sizeof(int *), 0);
  for (int i = 0; i < workers; i++) cowrt_go(produce, results);
  int sum = 0, *box;
  for (int i = 0; i < workers * EACH && cowrt_chan_recv(results, &box); i++) sum += *box;
  cowrt_stats stats;
  cowrt_read_stats(&stats);
  return stats.collections > 0 && stats.heap_bytes < stats.allocated_bytes / 2 ? sum : -1;
}

int main(void) { return total(WORKERS) != WORKERS * EACH * (EACH + 1) / 2; }

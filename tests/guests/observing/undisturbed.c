/* Prints a hash of all that observing might disturb: the order in which preempted goroutines run,
 * the addresses that they get, and the statistics. It reads no clock. */
#include "../check.h"

enum { WORKERS = 5, KEPT = 500 };

static unsigned long long hash;
static void *kept[KEPT];
static cowrt_layout pair;
static cowrt_chan *done;

static void note(unsigned long long value) { hash = (hash ^ value) * 0x100000001b3; }

NOINLINE static void *allocate(unsigned choice) {
  switch (choice % 16) {
    case 0: return cowrt_alloc_noscan(choice % 3000);
    case 1: return cowrt_alloc_struct(pair);
    case 2: return cowrt_alloc_array(pair, choice % 5);
    default: return cowrt_alloc(32);
  }
}

NOINLINE static void descend(unsigned number, unsigned depth) {
  unsigned choice = (unsigned)(hash >> 20);
  char *object = allocate(choice);
  note(number), note((uintptr_t)object);
  if (choice % 7 == 0) cowrt_write(&kept[choice % KEPT], object);
  if (choice % 997 == 0) note((uintptr_t)cowrt_base(object + 64));
  if (choice % 991 == 0) {
    static cowrt_stats stats;
    cowrt_read_stats(&stats);
    note(stats.allocated_bytes), note(stats.heap_bytes), note(stats.collections);
  }
  if (depth > 0) descend(number, depth - 1);
  note((uintptr_t)object);
}

static void worker(void *argument) {
  for (unsigned round = 0; round < ROUNDS; round++) {
    descend((uintptr_t)argument, round * 37 % 1500);
    void *block = malloc(round % 200);
    note((uintptr_t)block);
    free(block);
    if (round == ROUNDS / 2) cowrt_heap_snapshot();
  }
  cowrt_chan_send(done, NULL);
}

int main(void) {
  pair = cowrt_layout_new(2 * sizeof(void *), (const uint8_t[]){1});
  done = cowrt_chan_new(0, 0);
  for (uintptr_t number = 0; number < WORKERS; number++) cowrt_go(worker, (void *)number);
  for (int number = 0; number < WORKERS; number++) cowrt_chan_recv(done, NULL);
  printf("%llx\n", hash);
}

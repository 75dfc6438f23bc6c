/* 100,000 goroutines, all parked at once: the time and memory that one costs. */
#include <stdio.h>

#include "../c/report.h"
#include "word_chan.h"

enum { GOROUTINES = 100000 };

typedef struct {
  cowrt_chan *gate, *results;
  uint32_t index;
} closure;

static void worker(void *arg) {
  closure *c = arg;
  send_word(c->results, 0);
  cowrt_chan_recv(c->gate, NULL);
  send_word(c->results, c->index);
}

int main(void) {
  long long start = microseconds();
  cowrt_chan *gate = cowrt_chan_new(0, 0), *results = new_word_chan();
  for (uint32_t i = 0; i < GOROUTINES; i++) {
    closure *c = cowrt_alloc(sizeof *c);
    *c = (closure){gate, results, i};
    cowrt_go(worker, c);
  }
  for (int i = 0; i < GOROUTINES; i++) receive_word(results);
  cowrt_chan_close(gate);
  uint32_t check = 0;
  for (int i = 0; i < GOROUTINES; i++) check += receive_word(results);
  printf("spawn check %u us %lld\n", check, microseconds() - start);
}

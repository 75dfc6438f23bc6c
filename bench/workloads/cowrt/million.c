/* As spawn.c, with 1,000,000 goroutines parked at once. Their argument is the index itself. */
#include <stdio.h>

#include "../c/report.h"
#include "word_chan.h"

enum { MILLION = 1000000 };

static cowrt_chan *gate, *results;

static void report_twice(void *index) {
  send_word(results, 0);
  cowrt_chan_recv(gate, NULL);
  send_word(results, (uintptr_t)index);
}

int main(void) {
  long long start = microseconds();
  gate = cowrt_chan_new(0, 0), results = new_word_chan();
  for (uintptr_t i = 0; i < MILLION; i++) cowrt_go(report_twice, (void *)i);
  uint32_t check = 0;
  for (int i = 0; i < 2 * MILLION; i++) {
    if (i == MILLION) cowrt_chan_close(gate);
    check += receive_word(results);
  }
  printf("million check %u us %lld\n", check, microseconds() - start);
}

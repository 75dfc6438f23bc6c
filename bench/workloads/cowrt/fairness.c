/* 200 sleeps of 1 ms beside four goroutines that never block: how late a timer is. */
#include <stdatomic.h>
#include <stdio.h>

#include "../c/report.h"
#include "word_chan.h"

enum { SPINNERS = 4, SLEEPS = 200, MILLISECOND = 1000000 };

static volatile atomic_bool stop;

static void spinner(void *done) {
  while (!stop) {
  }
  send_word(done, 1);
}

int main(void) {
  long long start = microseconds();
  cowrt_chan *done = new_word_chan();
  for (int i = 0; i < SPINNERS; i++) cowrt_go(spinner, done);
  int64_t late = 0;
  for (int i = 0; i < SLEEPS; i++) {
    int64_t before = cowrt_now();
    cowrt_sleep(MILLISECOND);
    late += cowrt_now() - before - MILLISECOND;
  }
  stop = true;
  uint32_t check = 0;
  for (int i = 0; i < SPINNERS; i++) check += receive_word(done);
  printf("fairness check %u us %lld mean_late_us %lld\n", check, microseconds() - start,
         late / 1000 / SLEEPS);
}

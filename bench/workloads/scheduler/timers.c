/* 100,000 timers are set, reset ten times each, and then fire within a millisecond of their last reset. */
#include "workload.h"

enum { N = 100000 };

static cowrt_wait_group group;
static u32 check;

static void ring(void *n) { check += (uintptr_t)n, cowrt_wait_group_add(&group, -1); }

int main(void) {
  begin();
  cowrt_alarm **all = cowrt_alloc(N * sizeof *all);
  cowrt_wait_group_add(&group, N);
  for (uintptr_t i = 0; i < N; i++)
    cowrt_alarm_reset(all[i] = cowrt_alarm_new(ring, (void *)i), 100000000000 + rnd(), 0);
  for (int i = 0; i < 10 * N; i++) {
    u32 k = rnd() % N;
    cowrt_alarm_reset(all[k], 100000000000 + rnd(), 0);
  }
  for (int i = 0; i < N; i++) cowrt_alarm_reset(all[i], rnd() % 1000000, 0);
  cowrt_wait_group_wait(&group);
  report("timers", check);
}

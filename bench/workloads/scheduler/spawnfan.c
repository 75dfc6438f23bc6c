/* 2 million short goroutines in batches of 100, joined by a wait group. */
#include "workload.h"

static cowrt_wait_group group;
static u32 check;

static void run(void *n) { check += (uintptr_t)n, cowrt_wait_group_add(&group, -1); }

int main(void) {
  begin();
  for (uintptr_t i = 0; i < 2000000;) {
    cowrt_wait_group_add(&group, 100);
    for (int k = 0; k < 100; k++) cowrt_go(run, (void *)i++);
    cowrt_wait_group_wait(&group);
  }
  report("spawnfan", check);
}

/* Eight goroutines take one mutex 6 million times in all, for a loop of 11 steps, in which a poll may fall.
 * Nobody yields. */
#include "workload.h"

static cowrt_mutex mutex;
static cowrt_wait_group group;
static u32 table[64];
static volatile int steps = 11;

static void work(void *id) {
  for (u32 i = 0; i < 750000; i++) {
    cowrt_mutex_lock(&mutex);
    for (int k = 0, n = steps; k < n; k++) table[(i + k) % 64] += i;
    cowrt_mutex_unlock(&mutex);
  }
  cowrt_wait_group_add(&group, -1);
}

int main(void) {
  u32 check = 0;
  begin();
  cowrt_wait_group_add(&group, 8);
  for (int i = 0; i < 8; i++) cowrt_go(work, 0);
  cowrt_wait_group_wait(&group);
  for (int i = 0; i < 64; i++) check = mix(check, table[i]);
  report("mutex", check);
}

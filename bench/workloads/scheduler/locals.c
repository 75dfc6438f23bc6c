/* 500,000 goroutines, 1,000 at a time, each blocked under six frames that have a 64-byte array. */
#include "workload.h"

static cowrt_chan *c;

static NOINLINE u32 descend(u32 *outer, int depth) {
  u32 own[16];
  for (int i = 0; i < 16; i++) own[i] = outer[i] + i;
  if (depth == 0) return put(c, own[15]), 0;
  u32 below = descend(own, depth - 1);
  return below + own[below % 16];
}

static u32 total;

static void run(void *n) {
  u32 own[16] = {[15] = (uintptr_t)n};
  u32 r = descend(own, 4);
  total += r;
}

int main(void) {
  u32 check = 0;
  begin();
  c = chan_new(0);
  for (uintptr_t i = 0; i < 500000;) {
    for (int k = 0; k < 1000; k++) cowrt_go(run, (void *)i++);
    cowrt_yield();
    for (int k = 0; k < 1000; k++) check += get(c);
  }
  report("locals", check);
}

/* A coroutine yields the 2 million values of a recursive walk, 20 frames deep. */
#include "workload.h"

static cowrt_goroutine consumer;
static u32 value, done;

static void walk(u32 low, u32 high) {
  if (low == high) return;
  u32 middle = (low + high) / 2;
  walk(low, middle), value = middle, cowrt_coro_switch(consumer), walk(middle + 1, high);
}

static void produce(void *_) { walk(0, 2000000), done = 1; }

int main(void) {
  u32 check = 0;
  begin();
  consumer = cowrt_current();
  cowrt_goroutine producer = cowrt_coro_new(produce, 0);
  while (cowrt_coro_switch(producer), !done) check = mix(check, value);
  report("generator", check);
}

/* A receive with a timeout that never comes, a million times. */
#include "workload.h"

enum { N = 1000000 };

static void produce(void *c) {
  for (u32 i = 0; i < N; i++) put(c, i);
}

int main(void) {
  u32 check = 0, v;
  cowrt_chan *c = chan_new(0);
  begin();
  cowrt_go(produce, c);
  for (int i = 0; i < N; i++)
    if (cowrt_select(&(cowrt_case){c, &v}, 1, 60000000000, 0) == 0) check += v;
  report("seltime", check);
}

/* One goroutine selects over four unbuffered channels, each with its own sender: 2 million values. */
#include "workload.h"

enum { EACH = 500000 };

static void produce(void *c) {
  for (u32 i = 0; i < EACH; i++) put(c, i);
}

int main(void) {
  u32 check = 0, v;
  cowrt_chan *c[4];
  begin();
  for (int i = 0; i < 4; i++) cowrt_go(produce, c[i] = chan_new(0));
  for (int i = 0; i < 4 * EACH; i++) {
    cowrt_case cases[] = {{c[0], &v}, {c[1], &v}, {c[2], &v}, {c[3], &v}};
    check += cowrt_select(cases, 4, COWRT_FOREVER, 0);
    check += v;
  }
  report("select4", check);
}

/* A tree of goroutines, ten children each, with a million leaves; each sends its sum to its parent. */
#include "workload.h"

typedef struct {
  cowrt_chan *parent;
  u32 first, size;
} task;

static void run(void *arg);

static void start(cowrt_chan *c, u32 first, u32 size) {
  task *t = cowrt_alloc(sizeof *t);
  *t = (task){c, first, size};
  cowrt_go(run, t);
}

static void run(void *arg) {
  task *t = arg;
  u32 sum = t->first;
  if (t->size > 1) {
    cowrt_chan *c = chan_new(10);
    for (u32 i = 0; i < 10; i++) start(c, t->first + i * (t->size / 10), t->size / 10);
    sum = 0;
    for (int i = 0; i < 10; i++) sum += get(c);
  }
  put(t->parent, sum);
}

int main(void) {
  begin();
  cowrt_chan *c = chan_new(1);
  start(c, 0, 1000000);
  report("spawntree", get(c));
}

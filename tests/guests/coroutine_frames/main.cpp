/* Coroutines whose frames hold the only pointer to an object while the collector runs. If LLVM
 * optimises one before it lays out the frame, the frame gets that pointer in pieces, or moved out of
 * the object. Each line of output says whether an object was kept. Run it with `gcstress`. */
#include <cowrt.h>
#include <stdio.h>
#include <string.h>

#include "task.h"

enum { BYTES = 48, FILL = 7, READS = 4 };

struct Value {
  int tag;
  union {
    bool flag;
    char *object;
  };
};

Value source, target;
int sum;
volatile int far = 100000, reads = READS;

[[gnu::noinline]] Task in_pieces(Value *from) {
  Value value = *from;
  if (value.tag == 0) value.flag = !value.flag;
  from->object = nullptr;
  co_await std::suspend_always{};
  target = value;
  sum = READS * target.object[3];
}

/* LLVM computes `object - start` once on each path, and keeps only that. */
[[gnu::noinline]] Task out_of_range(Value *from) {
  uintptr_t object = (uintptr_t)from->object, start = far;
  from->object = nullptr;
  if (reads == 0) {
    object = (uintptr_t)target.object;
    sum += *(char *)(object - start + far);
  }
  for (int i = 0; i < READS; i++) {
    uintptr_t base = object - start;
    co_await std::suspend_always{};
    sum += *(char *)(base + far);
  }
}

/* The object's address must not be right without its low byte. */
[[gnu::noinline]] static void fill() {
  cowrt_collect_disable();
  do source.object = (char *)memset(cowrt_alloc(BYTES), FILL, BYTES);
  while ((uintptr_t)source.object % 256 < 128);
  cowrt_collect_enable();
  source.tag = 1, target = {}, sum = 0;
}

static void run(const char *name, Task (*start)(Value *)) {
  fill();
  Task task = start(&source);
  while (!task.handle.done()) cowrt_collect(), task.handle.resume();
  task.handle.destroy();
  printf("%s %s\n", name, sum == READS * FILL ? "kept" : "lost");
}

int main() {
  run("in_pieces", in_pieces);
  run("out_of_range", out_of_range);
}

/* If LLVM optimises this coroutine before it lays out the frame, the low byte of the pointer is in
 * one field and the other three are in another. */
#include <cowrt.h>
#include <stdio.h>
#include <string.h>

#include "../../coroutine_frames/task.h"

static void *volatile sink;

[[gnu::noinline]] static void churn() {
  for (int i = 0; i < 500000; i++) sink = memset(cowrt_alloc(48), 9, 48);
}

[[gnu::noinline]] static char *sevens() { return (char *)memset(cowrt_alloc(48), 7, 48); }

struct Value {
  int tag;
  union {
    bool flag;
    char *object;
  };
};

Value a, b;

[[gnu::noinline]] Task in_pieces(Value *from, Value *to) {
  Value v = *from;
  if (v.tag == 0) v.flag = !v.flag;
  from->object = nullptr;
  co_await std::suspend_always{};
  *to = v;
}

[[gnu::noinline]] static void fill() { a.tag = 1, a.object = sevens(); }

int main() {
  for (int i = 0; i < 3; i++) fill(); /* so that the low byte of the address matters */
  Task task = in_pieces(&a, &b);
  churn(), task.handle.resume();
  printf("%d\n", b.object[3]);
}

/* As defer.c, with the record in the frame. */
#include "workload.h"

static u32 check;

static void after(void *n) { check = mix(check, (uintptr_t)n); }

static NOINLINE void deferring(uintptr_t n) {
  cowrt_deferred record;
  cowrt_defer_push(&record, after, (void *)n);
  check++;
  cowrt_defer_pop(&record, after);
}

int main(void) {
  begin();
  for (uintptr_t i = 0; i < 10000000; i++) deferring(i);
  report("defer-in-frame", check);
}

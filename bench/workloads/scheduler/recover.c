/* A panic from five frames down, recovered, a million times. */
#include "workload.h"

static u32 check;

static NOINLINE u32 down(u32 n, int depth) {
  if (depth == 0) {
    if (n != ~0u) cowrt_panic((void *)(uintptr_t)n, 0);
    return 0;
  }
  return down(n, depth - 1) * 3 ^ n;
}

static void rescue(void *_) {
  cowrt_recovered p;
  if (cowrt_recover(&p)) check = mix(check, (uintptr_t)p.value);
}

static void body(void *n) {
  cowrt_defer(rescue, 0);
  u32 r = down((uintptr_t)n, 5);
  check += r;
}

int main(void) {
  begin();
  for (uintptr_t i = 0; i < 1000000; i++) cowrt_scope(body, (void *)i);
  report("recover", check);
}

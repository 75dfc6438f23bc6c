/* A function with one deferred call, 10 million times. */
#include "workload.h"

static u32 check;

static void after(void *n) { check = mix(check, (uintptr_t)n); }

static void body(void *n) { cowrt_defer(after, n), check++; }

int main(void) {
  begin();
  for (uintptr_t i = 0; i < 10000000; i++) cowrt_scope(body, (void *)i);
  report("defer", check);
}

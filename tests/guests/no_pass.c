/* What a guest has without the pass: published roots, the collector, polls and timers. */
#include "check.h"

COWRT_PROMISE_ROOTS;

enum { SIZE = 48, COLLECTIONS = 5 };

static void *global;
static volatile int collections;

static void on_timer(void *arg) {
  COWRT_ROOTS(roots, 1);
  roots[0] = arg;
  trample(SIZE);
  CHECK(all_bytes_are(arg, 3, SIZE));
  if (++collections % COLLECTIONS) cowrt_timer_start(MILLISECOND, on_timer, arg);
}

NOINLINE static void hold_in_every_frame(int depth) {
  COWRT_ROOTS(roots, 2);
  roots[1] = (char *)new_filled(depth, SIZE) + SIZE - 1;
  if (depth > 1) hold_in_every_frame(depth - 1);
  while (collections < COLLECTIONS) cowrt_poll();
  CHECK(all_bytes_are((char *)roots[1] + 1 - SIZE, depth, SIZE));
}

int main(void) {
  global = new_filled(1, SIZE);
  char *pinned = filled(cowrt_alloc_aligned(4096, SIZE), 2, SIZE);
  cowrt_pin(pinned);
  CHECK_EQ((uintptr_t)pinned % 4096, 0);

  /* Timers fire inside polls, then inside sleeps. */
  cowrt_timer_start(MILLISECOND, on_timer, new_filled(3, SIZE));
  hold_in_every_frame(20);
  cowrt_timer_start(MILLISECOND, on_timer, new_filled(3, SIZE));
  while (collections < 2 * COLLECTIONS) cowrt_sleep(MILLISECOND);

  for (int i = 0; i < 100; i++) opaque(cowrt_alloc(MIB));
  CHECK_THAT(memory_bytes(), <, 16 * MIB);
  CHECK(all_bytes_are(opaque(global), 1, SIZE) && all_bytes_are(pinned, 2, SIZE));
  cowrt_verify_heap();
  CHECK_EQ(stats_now().live_objects, 2);
  CHECK(!llvm_gc_root_chain);
  puts("ok");
}

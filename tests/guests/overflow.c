/* A stack overflow is a panic. For a small `maxstack`. */
#include "events.h"

static volatile int depth;
static cowrt_chan *ring;

static void recovers(UNUSED void *unused) {
  cowrt_recovered panic;
  CHECK(cowrt_recover(&panic) && !panic.value && !strcmp(panic.message, "stack overflow"));
  trample(32), note('r');
}

#define RECURSES(name, step)                 \
  NOINLINE static void name##_down(void) {   \
    step;                                    \
    if (++depth) name##_down();              \
    depth--;                                 \
  }                                          \
  static void name##_body(UNUSED void *unused) { cowrt_defer(recovers, NULL), name##_down(); } \
  static void name(void) { twice(name##_body); }

static void echoes(UNUSED void *unused) {
  for (;;) cowrt_chan_recv(ring, NULL);
}

static void twice(void (*body)(void *)) {
  ring = cowrt_chan_new(0, 0), cowrt_go(echoes, NULL);
  void *kept = new_filled(5, 32);
  for (int i = 0; i < 2; i++) {
    cowrt_scope(body, NULL);
    CHECK_THAT(cowrt_stack_usage(NULL), <, 4 * KIB);
  }
  CHECK(all_bytes_are(kept, 5, 32));
  CHECK_EVENTS("rr");
}

RECURSES(of_locals, )
RECURSES(of_small_frames, char bytes[40]; opaque(bytes))
RECURSES(of_large_frames, char bytes[20000]; opaque(bytes))
RECURSES(that_yields, cowrt_yield())
RECURSES(that_blocks, cowrt_chan_send(ring, ""))

NOINLINE static void small_leaf(void) {
  char bytes[16];
  opaque(bytes), cowrt_poll();
}
RECURSES(of_mixed_frames, char bytes[4096]; opaque(bytes); small_leaf())

/* Each level takes a lock that another goroutine wants, and releases it in a deferred call that polls. */
static cowrt_rwlock lock;
static void unlocks(UNUSED void *unused) { cowrt_poll(), cowrt_poll(), cowrt_rwlock_write_unlock(&lock); }
static void competes(UNUSED void *unused) {
  for (;;) cowrt_rwlock_write_lock(&lock), cowrt_yield(), cowrt_rwlock_write_unlock(&lock);
}
NOINLINE static void locks(void) {
  cowrt_deferred record;
  cowrt_rwlock_write_lock(&lock);
  cowrt_defer_push(&record, unlocks, NULL), cowrt_defer_pop(&record, unlocks);
}
RECURSES(locking, char bytes[1024]; opaque(bytes); locks())
static void with_locks(void) { cowrt_go(competes, NULL), locking(), locks(); }

static void overflows(UNUSED void *unused) { cowrt_scope(of_locals_body, NULL); }
static void in_several_goroutines(void) {
  cowrt_goroutine all[] = {cowrt_spawn(overflows, NULL), cowrt_spawn(overflows, NULL), cowrt_spawn(overflows, NULL)};
  for (int i = 0; i < 3; i++) cowrt_join(all[i]);
  CHECK_EVENTS("rrr");
}

static void nothing(UNUSED void *unused) {}
NOINLINE static void has_a_huge_frame(void) {
  char bytes[3 << 20];
  opaque(bytes);
}
static void passes_briefly(UNUSED void *unused) { cowrt_defer(nothing, NULL), has_a_huge_frame(); }
static void polls(UNUSED void *unused) {
  cowrt_defer(nothing, NULL);
  for (int i = 0; i < 5000; i++) cowrt_poll();
  note('p');
}
static void that_is_over(void) {
  cowrt_scope(passes_briefly, NULL), cowrt_scope(polls, NULL);
  CHECK_EVENTS("p");
}

static void prints(UNUSED void *unused) { fputs("deferred", stdout), fflush(stdout); }
static void unrecovered_body(UNUSED void *unused) { cowrt_defer(prints, NULL), of_locals_down(); }
static void unrecovered(void) { cowrt_scope(unrecovered_body, NULL); }

static void overflows_again(UNUSED void *unused) { of_small_frames_down(); }
static void again_body(UNUSED void *unused) { cowrt_defer(overflows_again, NULL), of_locals_down(); }
static void in_a_deferred_call(void) { cowrt_scope(again_body, NULL); }

CASES(CASE(of_locals), CASE(of_small_frames), CASE(of_large_frames), CASE(that_yields), CASE(that_blocks),
      CASE(of_mixed_frames), CASE(with_locks), CASE(in_several_goroutines), CASE(that_is_over), CASE(unrecovered),
      CASE(in_a_deferred_call))

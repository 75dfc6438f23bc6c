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

static void prints(UNUSED void *unused) { fputs("deferred", stdout), fflush(stdout); }
static void unrecovered_body(UNUSED void *unused) { cowrt_defer(prints, NULL), of_locals_down(); }
static void unrecovered(void) { cowrt_scope(unrecovered_body, NULL); }

static void overflows_again(UNUSED void *unused) { of_small_frames_down(); }
static void again_body(UNUSED void *unused) { cowrt_defer(overflows_again, NULL), of_locals_down(); }
static void in_a_deferred_call(void) { cowrt_scope(again_body, NULL); }

CASES(CASE(of_locals), CASE(of_small_frames), CASE(of_large_frames), CASE(that_yields), CASE(that_blocks),
      CASE(unrecovered), CASE(in_a_deferred_call))

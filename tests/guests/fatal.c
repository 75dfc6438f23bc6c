/* Cases that must end the program before they print "ok". */
#include "cases.h"

#pragma clang diagnostic ignored "-Winfinite-recursion"

static void size_max(void) { cowrt_alloc(SIZE_MAX); }
static void size_that_wraps_at_a_granule(void) { cowrt_alloc_noscan(SIZE_MAX - 3); }
static void size_that_wraps_at_a_block(void) { cowrt_alloc(SIZE_MAX - 4000); }
static void size_that_wraps_at_a_page(void) { cowrt_alloc_noscan(SIZE_MAX - 40000); }
static void size_that_wraps_when_aligned(void) { cowrt_alloc_aligned(MIB, SIZE_MAX - MIB + 2); }
static void array_that_wraps(void) {
  cowrt_alloc_array(cowrt_layout_new(16, (uint8_t[]){1}), 0x10000001);
}
static void buffer_that_wraps(void) { cowrt_chan_new(0x10000, 0x10001); }
static void alignment_of_24(void) { cowrt_alloc_aligned(24, 48); }
static void alignment_of_zero(void) { cowrt_alloc_aligned(0, 48); }
static void unknown_layout(void) { cowrt_alloc_struct(123456); }
static void unpin_without_a_pin(void) { cowrt_unpin(cowrt_alloc(8)); }

/* The guest is linked with a maximum memory. */
static void keep_everything(void) {
  for (void **list = NULL;;) {
    void **link = cowrt_alloc(50000);
    *link = list, list = opaque(link);
  }
}

static void park(UNUSED void *unused) { cowrt_park(); }

static void spawn_for_ever(void) {
  for (;;) cowrt_go(park, NULL);
}

NOINLINE static int recurse(volatile int *depth) { return ++*depth, recurse(depth) + *depth; }

NOINLINE static int recurse_with_a_big_frame(void) {
  char frame[128 * KIB];
  opaque(frame);
  return recurse_with_a_big_frame() + frame[0];
}

static void endless_recursion(void) { recurse(&(int){0}); }
static void endless_recursion_with_big_frames(void) { recurse_with_a_big_frame(); }

/* Subtracted from the stack pointer, this size wraps around to the callers' frames. */
static volatile size_t all_memory = -4096;

static void alloca_of_all_memory(void) { opaque(__builtin_alloca(all_memory)), cowrt_yield(); }
static void alloca_of_all_memory_in_a_leaf(void) { opaque(__builtin_alloca(all_memory)); }

static cowrt_chan *closed(void) {
  cowrt_chan *chan = cowrt_chan_new(1, 1);
  cowrt_chan_close(chan);
  return chan;
}

static void send(void *chan) { cowrt_chan_send(chan, ""); }

static void send_on_a_closed_channel(void) { send(closed()); }
static void close_twice(void) { cowrt_chan_close(closed()); }
static void close_null(void) { cowrt_chan_close(NULL); }

static void close_under_a_sender(void) {
  cowrt_chan *chan = cowrt_chan_new(1, 0);
  cowrt_go(send, chan);
  settle();
  cowrt_chan_close(chan);
  settle();
}

static void deadlock(void) {
  cowrt_go(send, cowrt_chan_new(1, 0));
  cowrt_go(park, NULL);
  cowrt_chan_recv(cowrt_chan_new(1, 0), NULL);
}

static void deadlock_once_the_timer_is_stopped(void) {
  cowrt_chan *chan = cowrt_chan_new(1, 0);
  cowrt_timer_stop(cowrt_timer_start(INT64_MAX / 2, send, chan));
  cowrt_chan_recv(chan, NULL);
}

static void exit_with_7(UNUSED void *unused) { printf("unflushed"), exit(7); }
static void exit_in_a_goroutine(void) { cowrt_go(exit_with_7, NULL), cowrt_park(); }

CASES(CASE(size_max), CASE(size_that_wraps_at_a_granule), CASE(size_that_wraps_at_a_block),
      CASE(size_that_wraps_at_a_page), CASE(size_that_wraps_when_aligned), CASE(array_that_wraps),
      CASE(buffer_that_wraps), CASE(alignment_of_24), CASE(alignment_of_zero), CASE(unknown_layout),
      CASE(unpin_without_a_pin), CASE(keep_everything), CASE(spawn_for_ever),
      CASE(endless_recursion), CASE(endless_recursion_with_big_frames), CASE(alloca_of_all_memory),
      CASE(alloca_of_all_memory_in_a_leaf),
      CASE(send_on_a_closed_channel), CASE(close_twice), CASE(close_null),
      CASE(close_under_a_sender), CASE(deadlock), CASE(deadlock_once_the_timer_is_stopped),
      CASE(exit_in_a_goroutine))

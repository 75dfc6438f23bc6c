/* Every way in which C puts the only pointer to a young object into old memory. It promises nothing. */
#include <wasi/api.h>

#include "cases.h"

enum { BYTES = 48, FILL = 5 };

typedef void writer(void **place, void *object);

static void assign(void **place, void *object) { *place = object; }

static void copy(void **place, void *object) {
  volatile size_t bytes = sizeof object;
  memcpy(place, &object, bytes);
}

static void copy_bytewise(void **place, void *object) {
  for (size_t i = 0; i < sizeof object; i++) ((volatile char *)place)[i] = ((char *)&object)[i];
}

static void store_wide(void **place, void *object) {
  typedef uint64_t __attribute__((aligned(4), may_alias)) pair;
  *(volatile pair *)(place - 1) = (uint64_t)(uintptr_t)object << 32;
}

static void store_in_a_double(void **place, void *object) {
  typedef double __attribute__((aligned(4), may_alias)) boxed;
  union { uint64_t bits; double number; } box = {0x7ff8ull << 48 | (uintptr_t)object};
  *(volatile boxed *)place = box.number;
}

static void print_and_parse(void **place, void *object) {
  char text[32];
  snprintf(text, sizeof text, "%p", object);
  CHECK_EQ(sscanf(text, "%p", place), 1);
}

static void send_object(void *argument) {
  void **both = argument;
  cowrt_chan_send(both[0], &both[1]);
}

static void receive(void **place, void *object) {
  void **both = cowrt_alloc(2 * sizeof *both);
  both[0] = cowrt_chan_new(sizeof object, 0), both[1] = object;
  cowrt_go(send_object, both);
  cowrt_chan_recv(both[0], place);
  both[1] = NULL;
}

NOINLINE static void set_second(void **pair, void *object) { pair[1] = object; }

NOINLINE static void set_third(void **triple, void *object) { set_second(triple + 1, object); }

/* The same functions store to a local, which alone would need no barrier. */
static void call_down(void **place, void *object) {
  void *triple[3];
  set_third(triple, object);
  set_third(place - 2, triple[2]);
}

static writer *const writers[] = {assign,          copy,    copy_bytewise, store_wide, store_in_a_double,
                                  print_and_parse, receive, call_down};

static writer *volatile chosen;
static void **volatile place;

static void store_young_object(void) { chosen(place, new_filled(FILL, BYTES)); }

static void check_object(void) { CHECK(all_bytes_are(*place, FILL, BYTES)); }

static uint64_t collections(void) {
  cowrt_stats stats = stats_now();
  return stats.collections + stats.minor_collections;
}

static void trample_for_two_collections(void) {
  for (uint64_t goal = collections() + 2; collections() < goal;) new_filled(0xEE, BYTES);
}

static void try_every_writer(void **old) {
  place = old;
  for (size_t i = 0; i < LENGTH(writers); i++) {
    *place = NULL;
    cowrt_collect();
    chosen = writers[i];
    in_goroutine(store_young_object);
    trample_for_two_collections();
    in_goroutine(check_object);
  }
}

static void into_a_small_object(void) { try_every_writer((void **)cowrt_alloc(32) + 2); }

/* The place starts a block, so a wide store starts in the one before. */
static void **at_a_block(void *memory) { return (void **)(((uintptr_t)memory | (8 * KIB - 1)) + 1); }

static void into_a_large_object(void) { try_every_writer(at_a_block(cowrt_alloc(100 * KIB))); }

static void into_a_small_block(void) { try_every_writer((void **)malloc(32) + 2); }

static void into_a_large_block(void) { try_every_writer(at_a_block(malloc(100 * KIB))); }

static void into_static_data(void) {
  static void *places[4];
  try_every_writer(places + 2);
}

static void *table[64 * KIB];

static void into_a_large_variable(void) { try_every_writer(at_a_block(table + 8 * KIB)); }

static void store_at_a_constant_address(void) { table[30000] = new_filled(FILL, BYTES); }

static void into_a_fixed_word_of_a_large_variable(void) {
  cowrt_collect();
  in_goroutine(store_at_a_constant_address);
  trample_for_two_collections();
  place = table + 30000;
  check_object();
}

static void lend_a_place(UNUSED void *unused) {
  void *places[128 * KIB];
  place = filled(places, 0, sizeof places);
  cowrt_park();
  opaque(places);
}

static void into_a_large_parked_stack(void) {
  cowrt_go(lend_a_place, NULL);
  settle();
  try_every_writer(place + 2);
}

static void into_another_stack(void) {
  void *places[4];
  try_every_writer(places + 2);
}

NOINLINE static void fill_and_park(void **local) {
  *local = new_filled(FILL, BYTES);
  cowrt_park();
}

static void lend_a_place_to_a_callee(UNUSED void *unused) {
  void *places[128 * KIB];
  filled(places, 0, sizeof places);
  cowrt_park();
  fill_and_park(places + 2);
  CHECK(all_bytes_are(places[2], FILL, BYTES));
}

static void into_a_callers_frame(void) {
  cowrt_goroutine lender = cowrt_spawn(lend_a_place_to_a_callee, NULL);
  for (int turn = 0; turn < 2; turn++) {
    settle();
    trample_for_two_collections();
    cowrt_unpark(lender);
  }
  cowrt_join(lender);
}

/* Optimised code names each of these only by an address outside it, except where it is cleared. */
static _Alignas(8) void *from_one[2], *downwards[2];
static void **volatile top = downwards + 2;
static volatile int one = 1;

NOINLINE static void clear_arrays(void) { from_one[0] = from_one[1] = downwards[0] = downwards[1] = NULL; }

static void fill_arrays(void) {
  from_one[one - 1] = new_filled(FILL, BYTES);
  top[-1] = new_filled(FILL, BYTES);
}

static void into_arrays_as_small_as_a_scalar(void) {
  clear_arrays();
  in_goroutine(fill_arrays);
  trample(BYTES);
  CHECK(all_bytes_are(from_one[one - 1], FILL, BYTES) && all_bytes_are(top[-1], FILL, BYTES));
}

static void wait_with_a_pointer(void) {
  __wasi_subscription_t wanted = {.userdata = (uintptr_t)new_filled(FILL, BYTES),
                                  .u = {__WASI_EVENTTYPE_CLOCK, {.clock = {__WASI_CLOCKID_MONOTONIC, 1000, 0, 0}}}};
  __wasi_size_t count;
  CHECK_EQ(__wasi_poll_oneoff(&wanted, (__wasi_event_t *)place, 1, &count), 0);
}

static void into_an_event(void) {
  place = calloc(1000, sizeof(__wasi_event_t));
  in_goroutine(wait_with_a_pointer);
  trample(BYTES);
  check_object();
}

static void move_block(void) {
  void **block = malloc(100 * KIB);
  block[5] = new_filled(FILL, BYTES);
  opaque(malloc(100 * KIB));
  place = (void **)realloc(block, MIB) + 5;
}

static void into_a_block_that_moves(void) {
  in_goroutine(move_block);
  trample(BYTES);
  check_object();
}

CASES(CASE(into_a_small_object), CASE(into_a_large_object), CASE(into_a_small_block),
      CASE(into_a_large_block), CASE(into_static_data), CASE(into_a_large_variable),
      CASE(into_a_fixed_word_of_a_large_variable), CASE(into_a_large_parked_stack), CASE(into_another_stack),
      CASE(into_a_callers_frame), CASE(into_a_block_that_moves),
      CASE(into_arrays_as_small_as_a_scalar), CASE(into_an_event))

/* Garbage is collected wherever it arises, and memory is out only when it is full. */
#include "cases.h"

static void *volatile held;

/* ---- Generators ---- */

typedef struct {
  cowrt_goroutine body, caller;
  int value;
} generator;

static void produce(void *argument) {
  generator *self = argument;
  void *state = new_filled(7, 4 * KIB);
  for (int i = 1;; i++) {
    CHECK(all_bytes_are(state, 7, 4 * KIB));
    self->value = i;
    cowrt_coro_switch(self->caller);
  }
}

static cowrt_layout generator_layout;

NOINLINE static generator *new_generator(void) {
  generator *made = generator_layout ? cowrt_alloc_struct(generator_layout) : cowrt_alloc(sizeof *made);
  made->body = cowrt_coro_new_owned(made, produce, made);
  return made;
}

NOINLINE static int next(generator *from) {
  from->caller = cowrt_current();
  cowrt_coro_switch(from->body);
  return from->value;
}

static void abandoned_generators_are_freed(void) {
  for (int i = 0; i < 100000; i++) CHECK_EQ(next(new_generator()), 1);
  cowrt_await_finalizers();
  CHECK_THAT(live_bytes_now(), <, 64 * KIB);
  CHECK_THAT(memory_bytes(), <, 32 * MIB);
}

static void a_generator_keeps_none_of_its_neighbours(void) {
  static generator *volatile kept[20];
  for (int i = 0; i < 10000; i++) CHECK_EQ(next(kept[i / 500] = new_generator()), 1);
  cowrt_await_finalizers();
  CHECK_THAT(live_bytes_now(), <, 20 * 16 * KIB);
  for (int i = 0; i < 20; i++) CHECK_EQ(next(kept[i]), 2);
}

static void nor_does_one_with_a_layout(void) {
  generator_layout = cowrt_layout_new(sizeof(generator), (uint8_t[]){1});
  a_generator_keeps_none_of_its_neighbours();
}

static void start_held_generator(void) { CHECK_EQ(next(held = new_generator()), 1); }

static void a_generator_lives_with_its_owner(void) {
  in_goroutine(start_held_generator);
  for (int i = 2; i < 6; i++) {
    trample(4 * KIB);
    cowrt_await_finalizers();
    CHECK_EQ(next(held), i);
  }
}

/* ---- Finalizers ---- */

static int open_files;

static void close_file(UNUSED void *file, UNUSED void *data) {
  cowrt_sleep(1000);
  open_files--;
}

static void open_some(void) {
  for (int i = 0; i < 20; i++, open_files++) cowrt_finalizer_set(cowrt_alloc(8), close_file, NULL);
}

static void finalizers_can_be_awaited(void) {
  for (int round = 0; round < 3; round++) {
    in_goroutine(open_some);
    cowrt_await_finalizers();
    CHECK_EQ(open_files, 0);
  }
}

static void free_block(void *owner, UNUSED void *data) { free(*(void **)owner); }

static void blocks_that_finalizers_own_are_freed(void) {
  for (int i = 0; i < 1000; i++) {
    void **owner = cowrt_alloc_noscan(sizeof *owner);
    CHECK(*owner = malloc(MIB));
    cowrt_finalizer_set(owner, free_block, NULL);
  }
  CHECK_THAT(memory_bytes(), <, 128 * MIB);
}

/* ---- A heap with a limit ---- */

enum { LIMIT = 64 * MIB };

static void fill_and_drop(void) {
  enum { COUNT = LIMIT / 3 * 2 / 1000 };
  void **all = held = cowrt_alloc(COUNT * sizeof *all);
  for (int i = 0; i < COUNT; i++) all[i] = cowrt_alloc_noscan(1000);
  held = NULL;
}

static void drop_most_of_the_heap(void) {
  cowrt_set_hard_limit(LIMIT);
  in_goroutine(fill_and_drop);
}

static void a_large_object_takes_the_place_of_garbage(void) {
  drop_most_of_the_heap();
  CHECK(cowrt_try_alloc_noscan(LIMIT / 8 * 3));
}

static void malloc_takes_the_place_of_garbage(void) {
  drop_most_of_the_heap();
  for (int i = 0; i < LIMIT / 3 * 2 / 64; i++) CHECK(held = malloc(64));
}

static void realloc_takes_the_place_of_garbage(void) {
  void *block = filled(malloc(KIB), 3, KIB);
  drop_most_of_the_heap();
  CHECK(block = realloc(block, LIMIT / 8 * 3));
  CHECK(all_bytes_are(block, 3, KIB));
}

NOINLINE static int descend(int depth) {
  char frame[KIB];
  filled(frame, depth, sizeof frame);
  int below = depth == 0 ? 0 : descend(depth - 1);
  return below + all_bytes_are(frame, depth, sizeof frame);
}

static void a_stack_takes_the_place_of_garbage(void) {
  drop_most_of_the_heap();
  CHECK_EQ(descend(LIMIT / 3 / KIB), LIMIT / 3 / KIB + 1);
}

/* One object in 64 stays, so each collection frees less than the one before. */
static void a_full_heap_fails_soon(void) {
  cowrt_set_hard_limit(16 * MIB);
  void **object;
  for (int i = 0; (object = cowrt_try_alloc(64)); i++) {
    if (i % 64 == 0) *object = held, held = object;
  }
  CHECK_THAT(cowrt_live_bytes(), >, 13 * MIB);
  CHECK_THAT(stats_now().collections + stats_now().minor_collections, <, 1000);
}

/* ---- Pacing ---- */

static uint64_t collections_for_a_churn(void) {
  cowrt_collect();
  uint64_t before = stats_now().collections;
  for (int i = 0; i < 200000; i++) held = cowrt_alloc_noscan(KIB);
  return stats_now().collections - before;
}

static void wait_for_ever(UNUSED void *unused) { cowrt_park(); }

static void parked_goroutines_make_collections_rarer(void) {
  for (int i = 0; i < 100000; i++) cowrt_go(wait_for_ever, NULL);
  settle();
  CHECK_THAT(collections_for_a_churn(), <=, 12);
}

CASES(LARGE_CASE(abandoned_generators_are_freed), LARGE_CASE(a_generator_keeps_none_of_its_neighbours),
      LARGE_CASE(nor_does_one_with_a_layout), CASE(a_generator_lives_with_its_owner),
      CASE(finalizers_can_be_awaited), LARGE_CASE(blocks_that_finalizers_own_are_freed),
      LARGE_CASE(a_large_object_takes_the_place_of_garbage),
      LARGE_CASE(malloc_takes_the_place_of_garbage), LARGE_CASE(realloc_takes_the_place_of_garbage),
      LARGE_CASE(a_stack_takes_the_place_of_garbage), LARGE_CASE(a_full_heap_fails_soon),
      LARGE_CASE(parked_goroutines_make_collections_rarer))

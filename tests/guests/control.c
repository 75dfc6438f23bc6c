/* Memory control, and what can be done to one object. */
#include "cases.h"

static void *volatile held[2048];

/* Holds blocks of 64 KiB until no more can be had, and says how many bytes that is. */
static size_t fill(void) {
  size_t count = 0;
  while (count < LENGTH(held) && (held[count] = cowrt_try_alloc_noscan(PAGE))) count++;
  return count * PAGE;
}

static void a_hard_limit_can_be_used_nearly_in_full(void) {
  cowrt_set_hard_limit(32 * MIB);
  CHECK_THAT(fill(), >=, 29 * MIB);
  CHECK_THAT(stats_now().heap_bytes, <=, 32 * MIB);
  for (int i = 0; i < 100; i++) held[i] = NULL;
  CHECK(cowrt_try_alloc(PAGE));
}

static int alarms;

static bool drop_everything(void) {
  for (size_t i = 0; i < LENGTH(held); i++) held[i] = NULL;
  return ++alarms == 1;
}

static void the_program_is_asked_before_memory_is_out(void) {
  cowrt_set_hard_limit(16 * MIB);
  fill();
  cowrt_on_out_of_memory(drop_everything);
  opaque(cowrt_alloc(MIB));
  CHECK_EQ(alarms, 1);
  CHECK(!cowrt_try_alloc(32 * MIB));
  CHECK_EQ(alarms, 2);
}

static void impossible_sizes_give_null(void) {
  cowrt_layout layout = cowrt_layout_new(12, (uint8_t[]){1});
  CHECK(!cowrt_try_alloc(SIZE_MAX) && !cowrt_try_alloc_noscan(SIZE_MAX - 7));
  CHECK(!cowrt_try_alloc_array(layout, SIZE_MAX / 12 + 2));
  CHECK(cowrt_try_alloc(0) && cowrt_size(cowrt_try_alloc_array(layout, 3)) >= 36);
}

static size_t heap_beside_24_mib(void) {
  for (int i = 0; i < 384; i++) held[i] = cowrt_alloc_noscan(PAGE);
  for (int i = 0; i < 4000; i++) held[i % 384] = cowrt_alloc_noscan(PAGE);
  return stats_now().heap_bytes;
}

static void a_soft_limit_is_kept(void) {
  cowrt_set_soft_limit(32 * MIB);
  CHECK_THAT(heap_beside_24_mib(), <=, 36 * MIB);
}

static void a_frugal_heap_is_small(void) {
  cowrt_set_frugal(true);
  CHECK_THAT(heap_beside_24_mib(), <=, 44 * MIB);
}

static void check_that_a_collection_comes(void) {
  uint64_t before = stats_now().collections;
  for (int i = 0; i < 1000000 && stats_now().collections == before; i++) cowrt_poll();
  CHECK_THAT(stats_now().collections, >, before);
}

static void pressure_and_external_memory_collect(void) {
  held[0] = cowrt_alloc(100), cowrt_collect();
  cowrt_memory_pressure(true), check_that_a_collection_comes();
  cowrt_memory_pressure(false), check_that_a_collection_comes();
  cowrt_adjust_external(100 * MIB), check_that_a_collection_comes();
}

static void idle_time_is_used(void) {
  held[0] = cowrt_alloc(100), cowrt_collect();
  uint64_t before = stats_now().collections;
  cowrt_adjust_external(3 * MIB);
  CHECK(cowrt_idle(0));
  while (cowrt_idle(1000 * MILLISECOND)) {}
  CHECK_THAT(stats_now().collections, >, before);
}

static void nothing_collects_while_disabled(void) {
  cowrt_collect_disable(), cowrt_collect_disable(), cowrt_collect_enable();
  cowrt_stats before = stats_now();
  for (int i = 0; i < 20; i++) opaque(cowrt_alloc(MIB));
  cowrt_collect();
  CHECK_EQ(stats_now().collections, before.collections);
  CHECK_EQ(stats_now().minor_collections, before.minor_collections);
  cowrt_collect_enable(), cowrt_collect();
  CHECK_THAT(stats_now().collections, >, before.collections);
}

static void objects_are_found_resized_and_freed(void) {
  void **array = cowrt_realloc(NULL, 8);
  cowrt_write(array, new_filled(5, 100));
  for (size_t size = 16; size <= MIB; size *= 4) {
    array = cowrt_realloc(array, size), trample(100);
    CHECK(all_bytes_are(array[0], 5, 100) && all_bytes_are(array + 1, 0, size - 4));
    CHECK(cowrt_base((char *)array + size - 1) == array && cowrt_size(array) >= size);
  }
  cowrt_free(array), cowrt_free(NULL);
  CHECK(!cowrt_base(array) && !cowrt_base(&alarms) && !cowrt_size(NULL));
}

static size_t observed_bytes;
static void *last_observed;

static void observe(void *object, size_t size, UNUSED uint64_t weight) {
  observed_bytes += size, last_observed = object;
  opaque(cowrt_alloc(8));
}

static void the_observer_sees_each_allocation(void) {
  cowrt_observe_allocations(1, observe);
  for (int i = 0; i < 100; i++) {
    void *object = cowrt_alloc(24);
    CHECK(object == last_observed);
  }
  cowrt_observe_allocations(0, NULL);
  opaque(cowrt_alloc(24));
  CHECK_EQ(observed_bytes, 2400);
}

static void poll_for_long(void) {
  for (int i = 0; i < 3000; i++) cowrt_poll();
}

static void observe_slowly(UNUSED void *object, size_t size, UNUSED uint64_t weight) {
  poll_for_long();
  observed_bytes += size;
}

static void allocate_ten(UNUSED void *unused) {
  for (int i = 0; i < 10; i++) opaque(cowrt_alloc(24));
}

static void run_twice(void (*body)(void *)) {
  cowrt_goroutine first = cowrt_spawn(body, NULL), second = cowrt_spawn(body, NULL);
  cowrt_join(first), cowrt_join(second);
}

static void a_slow_observer_misses_no_other_goroutine(void) {
  cowrt_observe_allocations(1, observe_slowly);
  run_twice(allocate_ten);
  CHECK_EQ(observed_bytes, 2 * 10 * 24);
}

static bool drop_slowly(void) { return poll_for_long(), drop_everything(); }

static void allocate_much(UNUSED void *unused) { opaque(cowrt_alloc(MIB)); }

static void a_slow_handler_makes_room_for_every_goroutine(void) {
  cowrt_set_hard_limit(16 * MIB);
  fill();
  cowrt_on_out_of_memory(drop_slowly);
  run_twice(allocate_much);
}

CASES(LARGE_CASE(a_slow_observer_misses_no_other_goroutine),
      LARGE_CASE(a_slow_handler_makes_room_for_every_goroutine),
      CASE(a_hard_limit_can_be_used_nearly_in_full), CASE(the_program_is_asked_before_memory_is_out),
      CASE(impossible_sizes_give_null), LARGE_CASE(a_soft_limit_is_kept),
      LARGE_CASE(a_frugal_heap_is_small), CASE(pressure_and_external_memory_collect),
      LARGE_CASE(idle_time_is_used), CASE(nothing_collects_while_disabled),
      CASE(objects_are_found_resized_and_freed), CASE(the_observer_sees_each_allocation))

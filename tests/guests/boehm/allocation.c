/* Kinds of object, realloc and free, limits and statistics. */
#include "check.h"

#include <errno.h>

static void objects_are_zeroed_and_found(void) {
  static const size_t sizes[] = {1, 7, 8, 127, 128, 129, 5000, 70000};
  for (int round = 0; round < 16; round++) {
    size_t size = sizes[round % 8];
    char *object = GC_MALLOC(size);
    CHECK(all_bytes_are(object, 0, size) && (uintptr_t)object % 8 == 0);
    CHECK(GC_size(object) >= size && GC_is_heap_ptr(object));
    CHECK(GC_base(object + size / 2) == object && GC_base(object + size) == object);
    memset(object, 0xEE, size);
    GC_gcollect();
  }
  void *volatile first = GC_MALLOC(0), *volatile second = GC_MALLOC(0);
  CHECK(first && second && first != second);
  CHECK(!GC_base(watchers) && !GC_is_heap_ptr(watchers) && !GC_base(NULL));
}

/* The sizes are constants, so the second of each takes the inline path. */
static void a_pointer_to_the_end_keeps_an_object(void) {
  static char *volatile ends[2][MANY];
  CHECK(GC_get_all_interior_pointers());
  for (int i = 0; i < MANY; i++) {
    ends[0][i] = (char *)memset(GC_malloc(16), i, 16) + 16;
    GC_reachable_here(GC_malloc(16));
    ends[1][i] = (char *)memset(GC_malloc_atomic(16), i, 16) + 16;
    GC_reachable_here(GC_malloc_atomic(16));
  }
  trample(16);
  for (int i = 0; i < MANY; i++)
    CHECK(all_bytes_are(ends[0][i] - 16, i, 16) && all_bytes_are(ends[1][i] - 16, i, 16));
}

NOINLINE static void fill_with_watched(void **holder) {
  for (int i = 0; i < MANY; i++) holder[i] = watched(i, GC_MALLOC(16));
}

/* The holder has been through realloc, which must keep its kind. */
static void check_kind(void *(*allocate)(size_t), int is_scanned) {
  void **holder = GC_REALLOC(allocate(8), MANY * sizeof *holder);
  fill_with_watched(holder);
  CHECK(is_scanned ? dead_after_collecting() == 0 : dead_after_collecting() >= MOST);
  GC_reachable_here(holder);
}

static void normal_is_scanned(void) { check_kind(GC_malloc, 1); }
static void off_page_is_scanned(void) { check_kind(GC_malloc_ignore_off_page, 1); }
static void atomic_is_not(void) { check_kind(GC_malloc_atomic, 0); }
static void atomic_off_page_is_not(void) { check_kind(GC_malloc_atomic_ignore_off_page, 0); }
static void atomic_uncollectable_is_not(void) { check_kind(GC_malloc_atomic_uncollectable, 0); }

static void uncollectable_lives_until_freed(void) {
  static volatile GC_hidden_pointer hidden[MANY];
  for (int i = 0; i < MANY; i++) {
    void **holder = GC_MALLOC_UNCOLLECTABLE(i % 2 ? 8 : 200);
    if (i % 2) holder = GC_REALLOC(holder, 200);
    *holder = watched(i, GC_MALLOC(16));
    hidden[i] = GC_HIDE_POINTER(holder);
  }
  trample(200);
  CHECK(dead_after_collecting() == 0);
  for (int i = 0; i < MANY; i++) GC_FREE(GC_REVEAL_POINTER(hidden[i]));
  CHECK(dead_after_collecting() >= MOST);
}

static void realloc_keeps_contents_and_zeroes_the_rest(void) {
  static const size_t sizes[] = {10, 12, 9, 15, 16, 100, 90, 100, 70000, 69000, 70000, 3, 40};
  char *object = GC_REALLOC(NULL, 1);
  size_t size = 0;
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    size_t kept = size < sizes[i] ? size : sizes[i];
    object = GC_REALLOC(object, size = sizes[i]);
    CHECK(all_bytes_are(object, 0xAB, kept) && all_bytes_are(object + kept, 0, size - kept));
    memset(object, 0xAB, size);
  }
  CHECK(!GC_REALLOC(object, 0));
  GC_FREE(NULL);
}

static void what_is_freed_is_used_again(void) {
  GC_disable();
  for (int i = 0; i < 1000; i++) GC_FREE(GC_MALLOC(100000));
  CHECK(GC_get_heap_size() < 16 * MIB);
}

static void aligned_objects_and_strings(void) {
  for (size_t align = 16; align <= 2048; align *= 2) {
    void *object = NULL;
    CHECK(GC_posix_memalign(&object, align, 40) == 0 && (uintptr_t)object % align == 0);
    CHECK((uintptr_t)GC_memalign(align, 3) % align == 0);
    CHECK(GC_posix_memalign(&object, align + 8, 40) == EINVAL);
  }
  CHECK(!strcmp(GC_STRDUP(GC_STRDUP("text")), "text") && !GC_STRDUP(NULL));
  CHECK(!strcmp(GC_STRNDUP("text", 2), "te") && !strcmp(GC_STRNDUP("text", 9), "text"));
}

static size_t refused;
static void *refuse(size_t size) { return refused = size, NULL; }

static void a_request_may_fail(void) {
  GC_set_warn_proc(GC_ignore_warn_proc);
  CHECK(GC_get_warn_proc() == GC_ignore_warn_proc);
  volatile size_t huge = SIZE_MAX;
  void *volatile object = GC_MALLOC(huge);
  CHECK(!object && !GC_get_oom_fn()(1));
  GC_set_max_heap_size(16 * MIB);
  GC_set_oom_fn(refuse);
  CHECK(!(object = GC_MALLOC_ATOMIC(32 * MIB)) && refused == 32 * MIB);
  object = GC_STRDUP("kept");
  CHECK(!GC_REALLOC(object, 33 * MIB) && refused == 33 * MIB && !strcmp(object, "kept"));
  CHECK(!GC_expand_hp(32 * MIB));
  size_t before = GC_get_heap_size();
  CHECK(GC_expand_hp(4 * MIB) && GC_get_heap_size() >= before + 4 * MIB);
  CHECK(GC_get_free_bytes() >= 4 * MIB);
}

static void garbage_fits_in_a_small_heap(void) {
  GC_enable_incremental();
  for (int i = 0; i < 200000; i++) GC_reachable_here(GC_MALLOC(1000));
  while (GC_collect_a_little()) {}
  CHECK(GC_get_heap_size() < 16 * MIB && GC_get_total_bytes() >= 200000 * 1000);
}

static void *collections_while_locked(void *before) {
  for (volatile int i = 0; i < 100; i++) {}
  return (void *)(GC_get_gc_no() - *(GC_word *)before + 7);
}

static void disabling_nests(void) {
  GC_disable();
  GC_disable();
  GC_word before = GC_get_gc_no();
  GC_enable();
  GC_gcollect();
  CHECK(!GC_collect_a_little());
  CHECK(GC_is_disabled() && GC_get_gc_no() == before);
  GC_enable();
  GC_gcollect();
  CHECK(!GC_is_disabled() && GC_get_gc_no() > before);
  before = GC_get_gc_no();
  CHECK(GC_call_with_alloc_lock(collections_while_locked, &before) == (void *)7);
}

static void statistics_agree(void) {
  CHECK(GC_is_init_called() && GC_get_version() >> 16 == GC_VERSION_MAJOR);
  GC_reachable_here(GC_MALLOC(MIB));
  GC_gcollect();
  GC_disable();
  CHECK(GC_get_bytes_since_gc() == 0);
  size_t before = GC_get_total_bytes();
  GC_reachable_here(GC_MALLOC(MIB));
  GC_word heap, unused, since, total;
  GC_get_heap_usage_safe(&heap, &unused, NULL, &since, &total);
  CHECK(since >= MIB && since < MIB + MIB / 8 && total == before + since && before >= MIB);
  CHECK(heap == GC_get_heap_size() && unused == GC_get_free_bytes() && unused + MIB <= heap);
  CHECK(GC_get_memory_use() >= MIB);
  struct GC_prof_stats_s stats;
  CHECK(GC_get_prof_stats(&stats, sizeof stats) >= 8 * sizeof(GC_word));
  CHECK(stats.heapsize_full == heap + GC_get_unmapped_bytes() && stats.gc_no == GC_get_gc_no());
  CHECK(stats.bytes_allocd_since_gc == since && stats.allocd_bytes_before_gc == before);
}

NOINLINE static GC_word collections_with(GC_word divisor) {
  GC_set_free_space_divisor(divisor);
  CHECK(GC_get_free_space_divisor() == divisor);
  GC_word before = GC_get_gc_no();
  for (int i = 0; i < 50000; i++) GC_reachable_here(GC_MALLOC(1000));
  return GC_get_gc_no() - before;
}

static void a_larger_divisor_collects_more_often(void) {
  void *live = GC_MALLOC(4 * MIB);
  GC_word often = collections_with(24);
  CHECK(often > collections_with(3));
  GC_reachable_here(live);
}

CASES(CASE(objects_are_zeroed_and_found), CASE(a_pointer_to_the_end_keeps_an_object),
      CASE(normal_is_scanned), CASE(off_page_is_scanned), CASE(atomic_is_not),
      CASE(atomic_off_page_is_not), CASE(atomic_uncollectable_is_not),
      CASE(uncollectable_lives_until_freed), CASE(realloc_keeps_contents_and_zeroes_the_rest),
      CASE(what_is_freed_is_used_again), CASE(aligned_objects_and_strings),
      CASE(a_request_may_fail), LARGE_CASE(garbage_fits_in_a_small_heap),
      LARGE_CASE(disabling_nests), LARGE_CASE(statistics_agree),
      LARGE_CASE(a_larger_divisor_collects_more_often))

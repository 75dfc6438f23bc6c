/* How much memory the heap takes, and how it shares memory with others. */
#include "cases.h"

/* 256 KiB of constant words: one for each KiB of the first 64 MiB of memory. */
#define WORDS_4(i) (i) * KIB, (i + 1) * KIB, (i + 2) * KIB, (i + 3) * KIB
#define WORDS_16(i) WORDS_4(i), WORDS_4(i + 4), WORDS_4(i + 8), WORDS_4(i + 12)
#define WORDS_64(i) WORDS_16(i), WORDS_16(i + 16), WORDS_16(i + 32), WORDS_16(i + 48)
#define WORDS_256(i) WORDS_64(i), WORDS_64(i + 64), WORDS_64(i + 128), WORDS_64(i + 192)
#define WORDS_1K(i) WORDS_256(i), WORDS_256(i + 256), WORDS_256(i + 512), WORDS_256(i + 768)
#define WORDS_4K(i) WORDS_1K(i), WORDS_1K(i + 1024), WORDS_1K(i + 2048), WORDS_1K(i + 3072)
#define WORDS_16K(i) WORDS_4K(i), WORDS_4K(i + 4096), WORDS_4K(i + 8192), WORDS_4K(i + 12288)
static const uint32_t false_pointers[] = {WORDS_16K(0), WORDS_16K(16384), WORDS_16K(32768),
                                          WORDS_16K(49152)};
_Static_assert(sizeof false_pointers == 256 * KIB, "the table's size");

static void constant_table_of_false_pointers(void) {
  opaque((void *)false_pointers);
  for (int i = 0; i < 2000; i++) opaque(cowrt_alloc(MIB));
  CHECK_THAT(memory_bytes(), <, 16 * MIB);
}

static void check_steady_after_ten_rounds(void (*round)(void)) {
  /* With both gcstress and verify, steps are tiny, and the heap takes longer to settle. */
  const char *settings = getenv("COWRT");
  for (int i = settings && strstr(settings, "verify") ? -5000 : 0; i < 10; i++) round();
  size_t pages = memory_bytes() / PAGE;
  for (int i = 10; i < 10000; i++) round();
  CHECK_EQ(memory_bytes() / PAGE, pages);
}

static void drop_two_blocks(void) { opaque(cowrt_alloc(90000)), opaque(cowrt_alloc(70000)); }

static void free_two_blocks(void) {
  void *first = opaque(malloc(90000)), *second = opaque(malloc(70000));
  free(first), free(second);
}

static void two_big_sizes_do_not_fragment(void) { check_steady_after_ten_rounds(drop_two_blocks); }
static void nor_do_they_from_malloc(void) { check_steady_after_ten_rounds(free_two_blocks); }

enum { FOREIGN_ROUNDS = 12, FOREIGN_MARK = 0x11 };
static char *foreign[FOREIGN_ROUNDS];

static void grow_as_another_allocator(int round) {
  void *pages = (void *)(__builtin_wasm_memory_grow(0, 2) * PAGE);
  foreign[round] = filled(pages, FOREIGN_MARK, 2 * PAGE);
}

/* Earlier than anything else that the guest does, so before the heap's first growth. */
__attribute__((constructor(101))) static void grow_first(void) { grow_as_another_allocator(0); }

static void pages_of_another_allocator(void) {
  struct {
    void *big, *small, *manual;
  } ours[FOREIGN_ROUNDS];
  for (int round = 1; round < FOREIGN_ROUNDS; round++) {
    /* These are kept, so the heap has to grow between the foreign pages. */
    ours[round].big = filled(cowrt_alloc_noscan(round * MIB), round, round * MIB);
    ours[round].small = new_filled(round, 100);
    ours[round].manual = filled(malloc(100000), round, 100000);
    grow_as_another_allocator(round);
    trample(50000);
  }
  int gaps = 0;
  for (int round = 1; round < FOREIGN_ROUNDS; round++) {
    gaps += foreign[round] != foreign[round - 1] + 2 * PAGE;
    CHECK(all_bytes_are(ours[round].big, round, round * MIB));
    CHECK(all_bytes_are(ours[round].small, round, 100));
    CHECK(all_bytes_are(ours[round].manual, round, 100000));
  }
  CHECK_THAT(gaps, >=, 3);
  for (int round = 0; round < FOREIGN_ROUNDS; round++)
    CHECK(all_bytes_are(foreign[round], FOREIGN_MARK, 2 * PAGE));
}

static void blocks_pass_between_sizes(void) {
  for (size_t size = 8; size <= 64 * KIB; size += size / 4 + 8)
    for (size_t total = 0; total < 8 * MIB; total += size) opaque(cowrt_alloc(size));
  CHECK_THAT(memory_bytes(), <, 16 * MIB);
}

static void return_at_once(UNUSED void *unused) { unfinished--; }

static void finished_goroutines_are_reused(void) {
  for (int i = 0; i < 500000; i++) {
    unfinished++;
    cowrt_go(return_at_once, cowrt_alloc(8));
    while (unfinished > 10) cowrt_yield();
  }
  CHECK_THAT(memory_bytes(), <, 16 * MIB);
}

static void long_list_and_wide_array(void) {
  enum { COUNT = 1000000 };
  void **array = cowrt_alloc(COUNT * sizeof *array), **list = NULL;
  for (int i = 0; i < COUNT; i++) {
    void **link = cowrt_alloc(8);
    *link = list, list = link;
    array[i] = cowrt_alloc(8);
  }
  cowrt_collect();
  CHECK_THAT(stats_now().live_objects, >, 2 * COUNT);
  opaque(array), opaque(list);
}

static void either_end_of_a_huge_object_is_as_much_to_scan(void) {
  enum { COUNT = 100000 };
  char *huge = cowrt_alloc(16 * MIB), **pointers = cowrt_alloc(COUNT * sizeof *pointers);
  for (int high = 0; high < 2; high++) {
    for (int i = 0; i < COUNT; i++) pointers[i] = huge + (high ? 16 * MIB - 1 - i % 64 : i % 64);
    cowrt_collect(), opaque(pointers);
    CHECK_EQ(cowrt_scanned_bytes(), 16 * MIB + COUNT * sizeof *pointers);
  }
}

static void an_object_grows_by_small_steps(void) {
  char *object = NULL, *before;
  size_t copied = 0;
  for (size_t size = 100; size <= 4 * MIB; size += 100) {
    before = object, object = cowrt_realloc(object, size);
    copied += object == before ? 0 : size;
    CHECK(!object[size - 100] && !object[size - 1] && copied < 16 * size);
    object[size - 100] = object[size - 1] = 0xEE;
  }
}

CASES(LARGE_CASE(either_end_of_a_huge_object_is_as_much_to_scan),
      LARGE_CASE(an_object_grows_by_small_steps), CASE(constant_table_of_false_pointers), CASE(two_big_sizes_do_not_fragment),
      CASE(nor_do_they_from_malloc), CASE(pages_of_another_allocator),
      LARGE_CASE(blocks_pass_between_sizes), LARGE_CASE(finished_goroutines_are_reused),
      LARGE_CASE(long_list_and_wide_array))

/* Sizes, alignments, layouts and statistics of collected objects. */
#include "cases.h"

/* Objects that overlapped, or were shorter than asked, would spoil one another's bytes. */
static void check_size(void *(*allocate)(size_t), size_t size) {
  char *objects[3];
  for (int i = 0; i < 3; i++) {
    objects[i] = allocate(size);
    CHECK_EQ((uintptr_t)objects[i] % (size && size % 16 == 0 ? 16 : 8), 0);
    CHECK(all_bytes_are(objects[i], 0, size));
    filled(objects[i], i + 1, size);
  }
  for (int i = 0; i < 3; i++) CHECK(all_bytes_are(objects[i], i + 1, size));
}

static void every_size_is_whole_aligned_and_zeroed(void) {
  for (size_t size = 0; size <= 300; size++)
    check_size(cowrt_alloc, size), check_size(cowrt_alloc_noscan, size);
  for (size_t power = 512; power <= MIB; power *= 2)
    for (size_t size = power - 1; size <= power + 1; size++)
      check_size(cowrt_alloc, size), check_size(cowrt_alloc_noscan, size + power / 2);
}

/* The pass inlines these, and must agree with the runtime, which serves `check_size`. */
#define CHECK_INLINED(allocate, size)                  \
  for (int i = 0; i < 40; i++) {                       \
    char *first = filled(allocate(size), 1, size);     \
    check_size(allocate, size);                        \
    char *second = allocate(size);                     \
    CHECK(all_bytes_are(second, 0, size));             \
    filled(second, 2, size);                           \
    CHECK(all_bytes_are(first, 1, size));              \
  }

static void constant_sizes(void) {
  CHECK_INLINED(cowrt_alloc, 1);
  CHECK_INLINED(cowrt_alloc, 9);
  CHECK_INLINED(cowrt_alloc, 128);
  CHECK_INLINED(cowrt_alloc, 129);
  CHECK_INLINED(cowrt_alloc_noscan, 8);
  CHECK_INLINED(cowrt_alloc_noscan, 121);
}

static cowrt_layout one_pointer(void) { return cowrt_layout_new(sizeof(void *), (uint8_t[]){1}); }

static void empty_objects_are_distinct(void) {
  void *objects[] = {cowrt_alloc(0),
                     cowrt_alloc(0),
                     cowrt_alloc_noscan(0),
                     cowrt_alloc_noscan(0),
                     cowrt_alloc_aligned(64, 0),
                     cowrt_alloc_aligned(64, 0),
                     cowrt_alloc_array(one_pointer(), 0),
                     cowrt_alloc_array(one_pointer(), 0)};
  for (size_t i = 0; i < LENGTH(objects); i++) {
    CHECK(objects[i]);
    for (size_t j = 0; j < i; j++) CHECK(objects[i] != objects[j]);
  }
}

static void aligned_objects(void) {
  static const size_t sizes[] = {1, 24, 100, 5000, 40000};
  for (size_t align = 1; align <= MIB; align *= 2) {
    for (size_t i = 0; i < LENGTH(sizes); i++) {
      char *first = cowrt_alloc_aligned(align, sizes[i]);
      char *second = cowrt_alloc_aligned(align, sizes[i]);
      CHECK_EQ(((uintptr_t)first | (uintptr_t)second) % align, 0);
      CHECK(all_bytes_are(first, 0, sizes[i]));
      filled(first, 1, sizes[i]), filled(second, 2, sizes[i]);
      cowrt_collect();
      CHECK(all_bytes_are(first, 1, sizes[i]) && all_bytes_are(second, 2, sizes[i]));
    }
  }
}

static void last_word_of_big_and_aligned_objects_is_scanned(void) {
  enum { WORDS = 5 * MIB / sizeof(void *) };
  void **big = cowrt_alloc(WORDS * sizeof *big), **aligned = cowrt_alloc_aligned(4096, 40);
  big[WORDS - 1] = new_filled(7, 48), aligned[9] = new_filled(8, 48);
  opaque(big), opaque(aligned);
  trample(48);
  CHECK(all_bytes_are(big[WORDS - 1], 7, 48) && all_bytes_are(aligned[9], 8, 48));
}

/* Each word of the subject gets a child of its own. Those in pointer words must survive, and the
 * others must not. */
static size_t words, count;
static uint8_t bits[16];
static uintptr_t *subject;
enum { CHILD_BYTES = 24 };

static bool is_pointer(size_t word) { return bits[word % words / 8] >> (word % words % 8) & 1; }

static void build_subject(void) {
  cowrt_layout layout = cowrt_layout_new(words * sizeof(void *), bits);
  subject = count == 1 ? cowrt_alloc_struct(layout) : cowrt_alloc_array(layout, count);
  CHECK(all_bytes_are(subject, 0, count * words * sizeof(void *)));
  for (size_t i = 0; i < count * words; i++) subject[i] = (uintptr_t)new_filled(7, CHILD_BYTES);
}

static void check_children(void) {
  trample(CHILD_BYTES);
  for (size_t i = 0; i < count * words; i++)
    if (is_pointer(i)) CHECK(all_bytes_are((void *)subject[i], 7, CHILD_BYTES));
}

static void check_layout(size_t new_words, size_t new_count, uint8_t pattern) {
  words = new_words, count = new_count;
  memset(bits, pattern, sizeof bits);
  subject = NULL;
  cowrt_collect();
  uint64_t expected = stats_now().live_objects + 1;
  in_goroutine(build_subject);
  for (size_t i = 0; i < count * words; i++) expected += is_pointer(i);
  cowrt_collect();
  CHECK_EQ(stats_now().live_objects, expected);
  in_goroutine(check_children);
}

static void precise_structs(void) {
  static const size_t sizes[] = {1, 2, 3, 8, 9, 31, 32, 33, 65, 100};
  for (size_t i = 0; i < LENGTH(sizes); i++)
    check_layout(sizes[i], 1, 0xA5), check_layout(sizes[i], 1, 0x5A);
  check_layout(5, 1, 0x00);
  check_layout(5, 1, 0xFF);
}

static void precise_arrays(void) {
  check_layout(1, 7, 0x01);
  check_layout(3, 2, 0x04);
  check_layout(3, 50, 0x02);
  check_layout(33, 5, 0x81);
}

static void big_precise_arrays(void) {
  check_layout(3, 1000, 0x02);
  check_layout(7, 9000, 0x41);
}

static void equal_descriptions_share_a_layout(void) {
  uint8_t description[] = {0x05};
  cowrt_layout first = cowrt_layout_new(12, description);
  description[0] = 0x02;
  CHECK(cowrt_layout_new(12, description) != first);
  CHECK(cowrt_layout_new(16, (uint8_t[]){0x05}) != first);
  CHECK_EQ(cowrt_layout_new(12, (uint8_t[]){0x05}), first);
}

/* The marker skips words by the chunk, with vector instructions. */
static void one_pointer_among_zeros_is_found(void) {
  enum { COUNT = 70 };
  void **arrays[COUNT];
  for (int i = 0; i < COUNT; i++) {
    arrays[i] = cowrt_alloc(COUNT * sizeof(void *));
    arrays[i][i] = new_filled(i, 24);
  }
  trample(24);
  for (int i = 0; i < COUNT; i++) CHECK(all_bytes_are(arrays[i][i], i, 24));
}

static void *kept[100];

static void allocate_and_keep_half(void) {
  for (int i = 0; i < 200; i++) kept[i / 2] = opaque(cowrt_alloc(64));
}

static void statistics(void) {
  cowrt_collect();
  cowrt_stats before = stats_now();
  in_goroutine(allocate_and_keep_half);
  cowrt_verify_heap();
  cowrt_stats after = stats_now();
  opaque(kept);
  CHECK_THAT(after.collections, >, before.collections);
  CHECK_EQ(after.allocated_bytes - before.allocated_bytes, 200 * 64);
  CHECK_EQ(after.live_objects - before.live_objects, 100);
  CHECK_EQ(after.live_bytes - before.live_bytes, 100 * 64);
  CHECK_EQ(after.live_bytes, cowrt_live_bytes());
  CHECK_THAT(after.heap_bytes, >=, after.live_bytes);
  CHECK_THAT(after.heap_bytes, <=, memory_bytes());
}

CASES(CASE(one_pointer_among_zeros_is_found),
      CASE(every_size_is_whole_aligned_and_zeroed), CASE(constant_sizes),
      CASE(empty_objects_are_distinct), CASE(aligned_objects),
      CASE(last_word_of_big_and_aligned_objects_is_scanned), CASE(precise_structs),
      CASE(precise_arrays), LARGE_CASE(big_precise_arrays), CASE(equal_descriptions_share_a_layout),
      CASE(statistics))

/* The malloc family. Built with -fno-builtin, so that every call reaches it. */
#include <errno.h>
#include <malloc.h>

#include "cases.h"

static const size_t impossible[] = {SIZE_MAX,        SIZE_MAX - 7,        SIZE_MAX - 15,
                                    SIZE_MAX - 8191, SIZE_MAX - PAGE + 1, SIZE_MAX - PAGE};

static void impossible_sizes_give_null(void) {
  char *block = filled(malloc(100), 7, 100);
  for (size_t i = 0; i < LENGTH(impossible); i++) {
    void *out = block;
    errno = 0;
    CHECK(!malloc(impossible[i]));
    CHECK_EQ(errno, ENOMEM);
    CHECK(!calloc(1, impossible[i]));
    CHECK(!realloc(block, impossible[i]));
    CHECK(!aligned_alloc(4096, impossible[i]));
    CHECK_EQ(posix_memalign(&out, 4096, impossible[i]), ENOMEM);
    CHECK(out == block);
  }
  CHECK(!calloc(0x10001, 0x10000));
  CHECK(!calloc(SIZE_MAX / 2 + 2, 2));
  CHECK(all_bytes_are(block, 7, 100));
}

static void empty_and_null(void) {
  void *first = malloc(0), *second = malloc(0);
  CHECK(!first || first != second);
  free(first), free(second), free(NULL), free(calloc(0, 8));
  free(filled(realloc(NULL, 10), 7, 10));
  CHECK_EQ(malloc_usable_size(NULL), 0);
}

static void alignments(void) {
  for (size_t size = 16; size < 100; size++) CHECK_EQ((uintptr_t)malloc(size) % 16, 0);
  for (size_t align = sizeof(void *); align <= MIB; align *= 2) {
    void *first, *second = aligned_alloc(align, align);
    CHECK_EQ(posix_memalign(&first, align, 100), 0);
    CHECK_EQ(((uintptr_t)first | (uintptr_t)second) % align, 0);
    filled(first, 1, 100), filled(second, 2, align);
    CHECK(all_bytes_are(first, 1, 100));
    free(first), free(second);
  }
}

static void bad_alignments(void) {
  static const size_t bad[] = {0, 1, 2, 3, 12, 24, 4097, SIZE_MAX};
  void *out = NULL;
  for (size_t i = 0; i < LENGTH(bad); i++) CHECK_EQ(posix_memalign(&out, bad[i], 8), EINVAL);
  CHECK(!out);
  CHECK(!aligned_alloc(24, 48));
}

static void libc_allocates_from_the_same_heap(void) {
  size_t before = stats_now().heap_bytes;
  char *text = filled(calloc(8 * MIB + 1, 1), 'x', 8 * MIB), *copy = strdup(text);
  CHECK_THAT(stats_now().heap_bytes, >=, 16 * MIB);
  CHECK_THAT(stats_now().heap_bytes, >, before);
  cowrt_collect();
  CHECK_EQ(strlen(copy), 8 * MIB);
  free(text), free(copy);
}

/* Seeded actions against a plain model: each slot knows its size and its fill. */
static void play_actions(int actions) {
  struct {
    unsigned char *block, fill;
    size_t size;
  } slots[64] = {0};
  srand(1);
  while (actions--) {
    __typeof__(*slots) *slot = &slots[rand() % LENGTH(slots)];
    size_t size = 1 + rand() % (8 << rand() % 15);
    CHECK(all_bytes_are(slot->block, slot->fill, slot->size));
    switch (rand() % 4) {
      case 0:
        slot->block = realloc(slot->block, size);
        CHECK(all_bytes_are(slot->block, slot->fill, size < slot->size ? size : slot->size));
        break;
      case 1:
        free(slot->block);
        slot->block = calloc(size, 1);
        CHECK(all_bytes_are(slot->block, 0, size));
        break;
      case 2:
        new_filled(0xEE, size);
        continue;
      default:
        free(slot->block);
        slot->block = malloc(size);
    }
    slot->size = malloc_usable_size(slot->block);
    CHECK_THAT(slot->size, >=, size);
    filled(slot->block, slot->fill = rand(), slot->size);
  }
  CHECK_THAT(memory_bytes(), <, 24 * MIB);
}

static void a_few_random_actions(void) { play_actions(500); }
static void many_random_actions(void) { play_actions(20000); }

static void freed_memory_is_reused_without_a_collection(void) {
  static void *blocks[1000];
  for (int round = 0; round < 1000; round++) {
    for (size_t i = 0; i < LENGTH(blocks); i++) blocks[i] = malloc(16 + round);
    for (size_t i = 0; i < LENGTH(blocks); i++) free(blocks[i]);
  }
  CHECK_THAT(memory_bytes(), <, 16 * MIB);
}

CASES(CASE(impossible_sizes_give_null), CASE(empty_and_null), CASE(alignments),
      CASE(bad_alignments), CASE(libc_allocates_from_the_same_heap), CASE(a_few_random_actions),
      LARGE_CASE(many_random_actions), LARGE_CASE(freed_memory_is_reused_without_a_collection))

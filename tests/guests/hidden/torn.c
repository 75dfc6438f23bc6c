/* Pointers that are swapped a byte at a time keep their objects for just as long as they must. */
#include "../cases.h"

enum { COUNT = 8, SIZE = 48 };

static void *left[COUNT], *right[COUNT];
static cowrt_weak watched[2 * COUNT];
static volatile int stop, swapped;

NOINLINE static void swap_bytes(volatile unsigned char *a, volatile unsigned char *b, size_t size) {
  while (size--) {
    unsigned char byte = *a;
    *a++ = *b, *b++ = byte;
  }
}

void swap_byte(char *a, char *b); /* swap_byte.c */

static void swap_through_a_pointer(void) {
  static void (*volatile swap)(char *, char *) = swap_byte;
  /* It starts in the middle of a word, or an unrolled loop would poll only between words. */
  for (size_t i = 1; i <= sizeof left; i++)
    swap((char *)left + i % sizeof left, (char *)right + i % sizeof left);
}

NOINLINE static void swap_next(char **cursors) {
  char byte = *cursors[0];
  *cursors[0]++ = *cursors[1], *cursors[1]++ = byte;
}

static void swap_by_cursors(void) {
  char *cursors[] = {(char *)left, (char *)right};
  for (volatile size_t i = 0; i < sizeof left; i++) swap_next(cursors);
}

static void swap_in_chunks(void) {
  static volatile size_t one = 1;
  char spare[8], *a = (char *)left, *b = (char *)right;
  for (size_t i = 0, size = one; i < sizeof left; i += size, a += size, b += size)
    memcpy(spare, a, size), memcpy(a, b, size), memcpy(b, spare, size);
}

static void swap_all(void) { swap_bytes((void *)left, (void *)right, sizeof left); }

/* Objects of different sizes are far apart, so a mixture of two addresses is in neither. */
static void make_objects(void) {
  for (int i = 0; i < COUNT; i++) {
    watched[2 * i] = cowrt_weak_new(left[i] = new_filled(i, SIZE));
    watched[2 * i + 1] = cowrt_weak_new(right[i] = new_filled(COUNT + i, 20 * KIB + 8 * i));
  }
}

static int objects_left(void) {
  int count = 0;
  cowrt_collect();
  for (int i = 0; i < 2 * COUNT; i++) count += cowrt_weak_get(watched[i]) != NULL;
  return count;
}

static void forget_objects(void) { memset(left, 0, sizeof left), memset(right, 0, sizeof right); }

static void swap_until_stopped(void *swap) {
  while (!stop) ((void (*)(void))swap)();
  swapped = 1;
}

static void keep_during(void (*swap)(void)) {
  stop = swapped = 0;
  in_goroutine(make_objects);
  cowrt_go(swap_until_stopped, (void *)swap);
  for (int i = 0; i < 400; i++) {
    cowrt_yield();
    CHECK_EQ(objects_left(), 2 * COUNT);
  }
  for (stop = 1; !swapped;) cowrt_yield();
  if (!all_bytes_are(left[0], 0, SIZE)) swap_all();
  for (int i = 0; i < COUNT; i++)
    CHECK(all_bytes_are(left[i], i, SIZE) && all_bytes_are(right[i], COUNT + i, 20 * KIB));
}

static void kept_while_another_goroutine_collects(void) {
  keep_during(swap_all), keep_during(swap_through_a_pointer);
  keep_during(swap_by_cursors), keep_during(swap_in_chunks);
}

static void freed_once_the_goroutine_has_ended(void) {
  in_goroutine(make_objects), in_goroutine(swap_all), forget_objects();
  CHECK_EQ(objects_left(), 0);
}

static void swap_and_wait(void *channel) {
  swap_all(), swapped = 1;
  cowrt_chan_recv(channel, NULL);
}

static void freed_while_the_goroutine_waits(void) {
  static cowrt_chan *volatile channel;
  in_goroutine(make_objects);
  cowrt_go(swap_and_wait, channel = cowrt_chan_new(0, 0));
  while (!swapped) cowrt_yield();
  settle(), forget_objects();
  CHECK_EQ(objects_left(), 0);
}

static void swap_and_spin(UNUSED void *unused) {
  swap_all(), cowrt_yield(), swapped = 1;
  while (!stop) continue;
}

static void freed_while_the_goroutine_computes(void) {
  in_goroutine(make_objects);
  cowrt_go(swap_and_spin, NULL);
  while (!swapped) cowrt_yield();
  forget_objects();
  CHECK_EQ(objects_left(), 0);
  stop = 1;
}

static void a_goroutine_that_swaps_and_allocates_does_not_grow(void) {
  for (int i = 0; i < 200000; i++) left[i % COUNT] = cowrt_alloc(KIB), swap_all();
  CHECK_THAT(memory_bytes(), <, 32 * MIB);
}

/* The inner loop is over at each allocation, though the outer one also counts in ones. */
static void a_loop_with_a_swap_inlined_does_not_grow(void) {
  static volatile size_t word = sizeof(void *);
  for (size_t i = 0, size = word; i < 200000; i++) {
    left[0] = cowrt_alloc(KIB);
    char *a = (char *)left, *b = a + (1 + i % (COUNT - 1)) * size;
    for (size_t n = size; n--; a++, b++) {
      char byte = *a;
      *a = *b, *b = byte;
    }
  }
  CHECK_THAT(memory_bytes(), <, 32 * MIB);
}

CASES(CASE(kept_while_another_goroutine_collects), CASE(freed_once_the_goroutine_has_ended),
      CASE(freed_while_the_goroutine_waits), CASE(freed_while_the_goroutine_computes),
      LARGE_CASE(a_loop_with_a_swap_inlined_does_not_grow),
      LARGE_CASE(a_goroutine_that_swaps_and_allocates_does_not_grow))

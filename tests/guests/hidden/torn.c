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

static void swap_until_stopped(UNUSED void *unused) {
  while (!stop) swap_all(), swap_all();
  swapped = 1;
}

static void kept_while_another_goroutine_collects(void) {
  apart(make_objects);
  cowrt_go(swap_until_stopped, NULL);
  for (int i = 0; i < 50; i++) {
    cowrt_yield();
    CHECK_EQ(objects_left(), 2 * COUNT);
  }
  for (stop = 1; !swapped;) cowrt_yield();
  for (int i = 0; i < COUNT; i++)
    CHECK(all_bytes_are(left[i], i, SIZE) && all_bytes_are(right[i], COUNT + i, 20 * KIB));
}

static void freed_once_the_goroutine_has_ended(void) {
  apart(make_objects), apart(swap_all), forget_objects();
  CHECK_EQ(objects_left(), 0);
}

static void swap_and_wait(void *channel) {
  swap_all(), swapped = 1;
  cowrt_chan_recv(channel, NULL);
}

static void freed_while_the_goroutine_waits(void) {
  static cowrt_chan *volatile channel;
  apart(make_objects);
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
  apart(make_objects);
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

CASES(CASE(kept_while_another_goroutine_collects), CASE(freed_once_the_goroutine_has_ended),
      CASE(freed_while_the_goroutine_waits), CASE(freed_while_the_goroutine_computes),
      LARGE_CASE(a_goroutine_that_swaps_and_allocates_does_not_grow))

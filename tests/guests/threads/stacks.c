/* What interpreters do with their stacks. STACK_BYTES is the size that `main`'s was given. */
#define _GNU_SOURCE
#include <pthread.h>

#include "../cases.h"

#ifndef STACK_BYTES
#define STACK_BYTES MIB
#endif

enum { FRAME_BYTES = 256 };

static _Thread_local uintptr_t top;

/* A leaf, which cannot suspend. */
NOINLINE static uintptr_t distance(void) {
  volatile char here = 0;
  return top - (uintptr_t)&here;
}

/* The depth at which a guard fires. */
NOINLINE static size_t descend(size_t limit, uintptr_t before) {
  volatile char frame[FRAME_BYTES];
  uintptr_t now = distance();
  CHECK_THAT(now - before, <, 4 * FRAME_BYTES);
  frame[0] = 1, opaque((void *)frame);
  return now > limit ? 0 : descend(limit, now) + frame[0];
}

static void *guard(void *stack_bytes) {
  volatile char here = 0;
  pthread_attr_t attributes;
  void *low;
  size_t size, limit = (size_t)stack_bytes - 8 * KIB;
  top = (uintptr_t)&here;
  CHECK_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
  pthread_attr_getstack(&attributes, &low, &size);
  CHECK_EQ(size, (size_t)stack_bytes);
  CHECK_THAT((uintptr_t)low + size - top, <, 4 * KIB);
  size_t depth = descend(limit, 0);
  CHECK(depth > limit / (2 * FRAME_BYTES) && depth <= limit / FRAME_BYTES);
  return low;
}

static void a_guard_fires_in_main(void) { guard((void *)STACK_BYTES); }

static void *in_thread(void *(*body)(void *), void *memory, size_t bytes) {
  pthread_attr_t attributes;
  pthread_t thread;
  void *result;
  pthread_attr_init(&attributes);
  if (memory) CHECK_EQ(pthread_attr_setstack(&attributes, memory, bytes), 0);
  else if (bytes) CHECK_EQ(pthread_attr_setstacksize(&attributes, bytes), 0);
  pthread_attr_getstacksize(&attributes, &bytes);
  CHECK_EQ(pthread_create(&thread, &attributes, body, (void *)bytes), 0);
  pthread_join(thread, &result);
  return result;
}

static void a_guard_fires_in_a_thread(void) {
  static _Alignas(16) char own[64 * KIB];
  in_thread(guard, NULL, 0);
  in_thread(guard, NULL, 48 * KIB);
  in_thread(guard, NULL, 3 * MIB);
  CHECK(in_thread(guard, own, sizeof own) == own);
}

NOINLINE static size_t fill(size_t frames) {
  volatile char frame[KIB];
  frame[0] = frame[KIB - 1] = 1, opaque((void *)frame);
  return frames ? fill(frames - 1) + frame[0] + frame[KIB - 1] : cowrt_stack_usage(NULL);
}

static void *overflow(void *stack_bytes) {
  size_t frames = 3 * (size_t)stack_bytes / KIB, limit, before = cowrt_stack_usage(&limit);
  size_t deepest = fill(frames) - 2 * frames;
  CHECK(deepest >= frames * KIB && deepest < 2 * frames * KIB);
  CHECK_THAT(before, <, 4 * KIB);
  CHECK_EQ(limit, 256 * MIB);
  return NULL;
}

static void a_stack_goes_on_past_its_size(void) {
  overflow((void *)STACK_BYTES);
  in_thread(overflow, NULL, 16 * KIB);
  a_guard_fires_in_main();
}

enum { BLOCKS = 6 };
static char blocks[BLOCKS][16];
static volatile int first_block;
static _Thread_local char *volatile in_own_variable;

static void mark(void *const *start, void *const *end, void *marks) {
  for (; start < end; start++) {
    uintptr_t offset = (uintptr_t)*start - (uintptr_t)blocks;
    if (offset < sizeof blocks) *(int *)marks |= 1 << offset / sizeof *blocks;
  }
}

NOINLINE static char *block(int number) { return blocks[first_block + number]; }

static void hold_in_a_local(void *number) {
  char *pointer = block((intptr_t)number);
  cowrt_park();
  opaque(pointer);
}

static void hold_in_a_frame_and_a_variable(void *unused UNUSED) {
  char *volatile array[2] = {block(2)};
  in_own_variable = block(3);
  cowrt_park();
  opaque((void *)array);
}

static void every_stack_is_reported(void) {
  int marks = 0;
  cowrt_go(hold_in_a_local, (void *)1);
  cowrt_go(hold_in_a_frame_and_a_variable, NULL);
  settle();
  char *pointer = block(0);
  cowrt_coro_new(hold_in_a_local, block(4));
  CHECK(cowrt_visit_stacks(mark, &marks));
  opaque(pointer);
  CHECK_EQ(marks, 0x1f);
}

CASES(LARGE_CASE(a_guard_fires_in_main), LARGE_CASE(a_guard_fires_in_a_thread),
      LARGE_CASE(a_stack_goes_on_past_its_size), CASE(every_stack_is_reported))

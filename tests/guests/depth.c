/* Stacks far deeper than an engine's own, and stacks that must stay small. */
#include "cases.h"

#define RECURSIVE __attribute__((noinline, disable_tail_calls))

enum { MILLION = 1000000 };

RECURSIVE static int64_t sum_to(int n) { return n ? n + sum_to(n - 1) : 0; }

static void a_million_frames(void) {
  for (int i = 0; i < 2; i++) CHECK_EQ(sum_to(MILLION), 500000500000);
}

RECURSIVE static void hold_at_each_depth(int depth) {
  int *object = cowrt_alloc(sizeof *object), local = *object = depth;
  opaque(&local);
  depth ? hold_at_each_depth(depth - 1) : trample(sizeof *object);
  CHECK(local == depth && *object == depth);
}

static void a_million_frames_that_each_hold_an_object(void) { hold_at_each_depth(MILLION); }

static int (*volatile step)(int);
RECURSIVE static int indirect(int n) { return n ? 1 + step(n - 1) : 0; }
RECURSIVE static int direct(int n) { return indirect(n); }

static void mutual_recursion_through_a_pointer(void) {
  step = direct;
  CHECK_EQ(direct(MILLION / 2), MILLION / 2);
}

#define EIGHT(f, p) f(p##0) f(p##1) f(p##2) f(p##3) f(p##4) f(p##5) f(p##6) f(p##7)
#define SIXTY_FOUR(f, p) \
  EIGHT(f, p##0) EIGHT(f, p##1) EIGHT(f, p##2) EIGHT(f, p##3) \
  EIGHT(f, p##4) EIGHT(f, p##5) EIGHT(f, p##6) EIGHT(f, p##7)
#define LOCALS(f) SIXTY_FOUR(f, a) SIXTY_FOUR(f, b) SIXTY_FOUR(f, c)
#define LOAD(name) int64_t name = one;
#define STORE(name) total += name;

static volatile int64_t one = 1, total;

RECURSIVE static void with_192_live_locals(int depth) {
  LOCALS(LOAD)
  if (depth > 1) with_192_live_locals(depth - 1);
  LOCALS(STORE)
}

static void wide_frames(void) {
  with_192_live_locals(5000);
  CHECK_EQ(total, 5000 * 192);
}

static int compare_by_sorting_again(UNUSED const void *left, UNUSED const void *right) {
  char pair[2] = {0};
  if (++total < 10000) qsort(pair, 2, 1, compare_by_sorting_again);
  return 0;
}

static void recursion_through_libc(void) {
  compare_by_sorting_again(NULL, NULL);
  CHECK_THAT(total, >=, 10000);
}

static void descend(UNUSED void *unused) { hold_at_each_depth(20000), unfinished--; }

static void many_deep_goroutines(void) {
  unfinished = 10;
  for (int i = 0; i < 10; i++) cowrt_go(descend, NULL);
  while (unfinished) cowrt_yield();
}

static void an_array_in_a_long_loop_is_given_back(void) {
  for (int i = 0; i < MILLION; i++) {
    char array[1 + i % 3000];
    opaque(array);
  }
  CHECK_THAT(memory_bytes(), <, 8 * MIB);
}

static void park_with_a_small_array(void *size) {
  char array[(size_t)size];
  opaque(array);
  unfinished--;
  cowrt_park();
  opaque(array);
}

static void a_small_array_takes_a_small_stack(void) {
  enum { PARKED = 20000 };
  unfinished = PARKED;
  for (int i = 0; i < PARKED; i++) cowrt_go(park_with_a_small_array, (void *)16);
  while (unfinished) cowrt_yield();
  CHECK_THAT(memory_bytes() / PARKED, <=, KIB);
}

CASES(LARGE_CASE(a_million_frames), LARGE_CASE(a_million_frames_that_each_hold_an_object),
      LARGE_CASE(mutual_recursion_through_a_pointer), LARGE_CASE(wide_frames),
      LARGE_CASE(recursion_through_libc), LARGE_CASE(many_deep_goroutines),
      LARGE_CASE(an_array_in_a_long_loop_is_given_back),
      LARGE_CASE(a_small_array_takes_a_small_stack))

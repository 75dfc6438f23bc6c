/* Shapes of linear-stack frame and of wasm local, each live across suspensions in many goroutines
 * at once. Every goroutine fills its frames from its own seed, so a frame that overlaps another,
 * moves, or comes back wrong shows. */
#include <stdarg.h>

#include "cases.h"

enum { GOROUTINES = 8 };

static void (*shape)(int seed);

/* Runs the shape under frames of varied size, so that it meets the end of a segment at varied
 * places, and checks that it leaves them alone. */
NOINLINE static void run_under(int seed, int depth) {
  char guard[seed * 24 + 8];
  filled(guard, seed + depth, sizeof guard);
  shape(seed);
  if (depth) run_under(seed, depth - 1);
  CHECK(all_bytes_are(guard, seed + depth, sizeof guard));
}

static void run_shape(void *seed) {
  shape((int)(intptr_t)seed);
  run_under((int)(intptr_t)seed, 2);
  unfinished--;
}

static void in_many_goroutines(void (*chosen)(int)) {
  shape = chosen, unfinished = GOROUTINES;
  for (intptr_t seed = 2; seed <= GOROUTINES; seed++) cowrt_go(run_shape, (void *)seed);
  run_shape((void *)1);
  while (unfinished) cowrt_yield();
}

#define SHAPE(name)                                        \
  NOINLINE static void name##_shape(int seed);             \
  static void name(void) { in_many_goroutines(name##_shape); } \
  static void name##_shape(int seed)

/* Fills a block, lets the other goroutines fill theirs, and checks it. */
NOINLINE static void hold(void *block, int seed, size_t size) {
  filled(block, seed, size);
  cowrt_yield();
  CHECK(all_bytes_are(block, seed, size));
}

NOINLINE static int yielded(int value) {
  cowrt_yield();
  return (int)(intptr_t)opaque((void *)(intptr_t)value);
}

NOINLINE static void frame_of_200_kib(int seed) {
  char frame[200 * KIB];
  hold(frame, seed, sizeof frame);
}

SHAPE(big_frames) {
  char frame[5000];
  filled(frame, seed, sizeof frame);
  frame_of_200_kib(seed + 1), frame_of_200_kib(seed + 2);
  CHECK(all_bytes_are(frame, seed, sizeof frame));
}

NOINLINE static void page_aligned_frame(int seed, size_t extra) {
  _Alignas(4096) char aligned[100];
  char dynamic[extra];
  CHECK_EQ((uintptr_t)opaque(aligned) % 4096, 0);
  filled(aligned, seed, sizeof aligned);
  hold(dynamic, seed + 1, extra);
  CHECK(all_bytes_are(aligned, seed, sizeof aligned));
}

SHAPE(over_aligned_locals) {
  _Alignas(64) char aligned[70];
  CHECK_EQ((uintptr_t)opaque(aligned) % 64, 0);
  filled(aligned, seed, sizeof aligned);
  page_aligned_frame(seed + 1, seed * 700);
  char *dynamic = __builtin_alloca_with_align(seed * 10, 256 * 8);
  CHECK_EQ((uintptr_t)opaque(dynamic) % 256, 0);
  hold(dynamic, seed + 2, seed * 10);
  CHECK(all_bytes_are(aligned, seed, sizeof aligned));
}

SHAPE(variable_arrays_in_nested_loops) {
  for (size_t size = seed; size < 100000; size *= 9) {
    char outer[size];
    filled(outer, seed, size);
    for (size_t inner_size = 1; inner_size < 10000; inner_size *= 20) {
      char inner[inner_size];
      hold(inner, seed + 1, inner_size);
    }
    CHECK(all_bytes_are(outer, seed, size));
  }
}

SHAPE(allocas_that_pile_up) {
  char *blocks[20];
  for (int i = 0; i < 20; i++)
    hold(blocks[i] = __builtin_alloca(i * i * seed), seed + i, i * i * seed);
  for (int i = 0; i < 20; i++) CHECK(all_bytes_are(blocks[i], seed + i, i * i * seed));
}

NOINLINE static int leave_by_one_of_three_ways(int seed, int way) {
  char fixed[40];
  hold(fixed, seed, sizeof fixed);
  if (way == 0) return 0;
  for (int i = 1;; i++) {
    char dynamic[i * 3000];
    hold(dynamic, seed, sizeof dynamic);
    if (way == 1) return 1;
    if (i == 2) break;
  }
  return 2;
}

SHAPE(early_returns) {
  for (int way = 0; way < 6; way++) CHECK_EQ(leave_by_one_of_three_ways(seed, way % 3), way % 3);
}

/* LLVM keeps a small leaf's array below the stack pointer, which it never writes. The leaf suspends
 * at the polls in its loops. */
NOINLINE static int small_leaf(int seed, int rounds) {
  volatile int cells[8] = {0};
  for (int i = 0; i < rounds; i++) cells[i % 8] += seed;
  return cells[0] + cells[7];
}

NOINLINE static int big_leaf(int seed, int rounds) {
  volatile int cells[600];
  cells[0] = cells[599] = 0;
  for (int i = 0; i < rounds; i++) cells[i % 2 * 599] += seed;
  return cells[0] + cells[599];
}

NOINLINE static int leaf_without_a_poll(int seed) {
  volatile int cells[4] = {seed, seed, seed, seed};
  return cells[seed % 4];
}

SHAPE(leaves_with_arrays) {
  int rounds = yielded(200);
  CHECK_EQ(small_leaf(seed, rounds), seed * rounds / 4);
  CHECK_EQ(big_leaf(seed, rounds), seed * rounds);
  CHECK_EQ(leaf_without_a_poll(seed), seed);
}

NOINLINE static double sum_triples(int count, ...) {
  va_list args;
  va_start(args, count);
  double sum = 0;
  while (count--) {
    sum += yielded(va_arg(args, int));
    sum += va_arg(args, long long) >> 40;
    sum += va_arg(args, double);
  }
  va_end(args);
  return sum;
}

SHAPE(variadic_calls) {
  CHECK_EQ(sum_triples(2, seed, (long long)seed << 40, 0.5, yielded(3), 1LL << 41, seed + 0.5),
           3 * seed + 6);
  char text[32];
  snprintf(text, sizeof text, "%d %.1f %s", yielded(seed), 2.5, "x");
  CHECK(yielded(text[0]) == '0' + seed && strcmp(text + 1, " 2.5 x") == 0);
}

typedef struct {
  char bytes[300];
  int depth;
} record;

NOINLINE static record deepen(record r, int times) {
  r.depth += yielded(1);
  return times ? deepen(deepen(r, 0), times - 1) : r;
}

SHAPE(structs_by_value) {
  record before = {.depth = 0};
  filled(before.bytes, seed, sizeof before.bytes);
  record after = deepen(before, 4);
  CHECK(before.depth == 0 && after.depth == 9);
  CHECK(all_bytes_are(after.bytes, seed, sizeof after.bytes));
}

static int compare_sleepily(const void *left, const void *right) {
  char frame[64];
  cowrt_sleep(1000);
  hold(frame, *(const int *)left, sizeof frame);
  return *(const int *)left - *(const int *)right;
}

SHAPE(qsort_whose_comparator_sleeps) {
  int values[11];
  for (int i = 0; i < 11; i++) values[i] = seed * 100 + i * seed % 11;
  qsort(values, 11, sizeof *values, compare_sleepily);
  for (int i = 0; i < 11; i++) CHECK_EQ(values[i], seed * 100 + i);
}

static int negated(int value) { return -value; }
static int with_a_frame(int value) { return leaf_without_a_poll(value) + 1; }

/* One call site reaches functions that suspend, that cannot, and that belong to libc. */
SHAPE(function_pointers) {
  static int (*volatile const functions[])(int) = {yielded, negated, with_a_frame, abs};
  const int expected[] = {seed, -seed, seed + 1, seed};
  for (int i = 0; i < 8; i++) CHECK_EQ(functions[i % 4](seed), expected[i % 4]);
}

NOINLINE static int interpret(const char *code, int x) {
  for (int saved = 0;; code++) {
    switch (*code) {
      case 'a': x += yielded(3); break;
      case 'b': saved = yielded(x); /* falls through */
      case 'c': x *= 2; continue;
      case 'd': for (int i = 0; i < 3; i++) x += yielded(i); break;
      case 'e': if (yielded(x) & 1) code++; break;
      case 'f': x -= saved; break;
      default: return x;
    }
    x++;
  }
}

NOINLINE static int interpret_threaded(const char *code, int x) {
  static void *const labels[] = {&&add, &&twice, &&end};
  goto *labels[*code++ - 'a'];
add:
  x += yielded(1);
  goto *labels[*code++ - 'a'];
twice:
  x += yielded(x);
  goto *labels[*code++ - 'a'];
end:
  return x;
}

SHAPE(switch_tables) {
  CHECK_EQ(interpret(opaque("abcdaeaf"), seed), 3 * seed + 26);
  CHECK_EQ(interpret_threaded(opaque("ababbc"), seed), 8 * seed + 12);
}

#define YIELDING_IDENTITY(name, type) \
  NOINLINE static type name(type value) { return yielded(0) ? 0 : value; }
YIELDING_IDENTITY(yielded_i64, int64_t)
YIELDING_IDENTITY(yielded_float, float)
YIELDING_IDENTITY(yielded_double, double)
YIELDING_IDENTITY(yielded_quad, long double)

typedef int quartet __attribute__((vector_size(16)));
NOINLINE static quartet yielded_vector(quartet value) { return value + yielded(0); }

SHAPE(locals_and_results_of_every_type) {
  const uint64_t nan_bits = 0x7FF4000000000000 + seed;
  double nan;
  memcpy(&nan, &nan_bits, sizeof nan);
  int64_t wide = yielded_i64(-((int64_t)seed << 50) - 1);
  float single = yielded_float(seed + 0.25f);
  nan = yielded_double(nan);
  quartet vector = yielded_vector((quartet){seed, 2, 3, -seed});
  long double quad = yielded_quad(seed + 0x1p-100L);
  /* Operands wait on wasm's stack while the later calls suspend. */
  CHECK_EQ(yielded_double(seed * 1e10) + yielded_float(0.5f) * yielded_i64(4),
           seed * 10000000000 + 2);
  CHECK_EQ(wide, -((int64_t)seed << 50) - 1);
  CHECK(single == seed + 0.25f && quad - seed == 0x1p-100L);
  CHECK(memcmp(&nan, &nan_bits, sizeof nan) == 0);
  CHECK(vector[0] == seed && vector[1] == 2 && vector[2] == 3 && vector[3] == -seed);
}

static void write_through(void *slot) { hold(slot, 9, 100), ((volatile char *)slot)[100] = 1; }

SHAPE(a_frame_written_by_another_goroutine) {
  char slot[101] = {0};
  cowrt_go(write_through, slot);
  while (!((volatile char *)slot)[100]) frame_of_200_kib(seed);
  CHECK(all_bytes_are(slot, 9, 100));
}

CASES(CASE(big_frames), CASE(over_aligned_locals), CASE(variable_arrays_in_nested_loops),
      CASE(allocas_that_pile_up), CASE(early_returns), CASE(leaves_with_arrays),
      CASE(variadic_calls), CASE(structs_by_value), CASE(qsort_whose_comparator_sleeps),
      CASE(function_pointers), CASE(switch_tables), CASE(locals_and_results_of_every_type),
      CASE(a_frame_written_by_another_goroutine))

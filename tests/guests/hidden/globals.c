/* A pointer that is only in a mutable wasm global keeps its object. */
#include "../cases.h"

#define GLOBAL __attribute__((address_space(1)))

enum { SIZE = 48 };

static volatile GLOBAL uintptr_t narrow;
static volatile GLOBAL uint64_t wide;
static volatile GLOBAL double boxed;
static cowrt_weak watched[3];

typedef union {
  uint64_t bits;
  double number;
} box;

/* Clang 19 accesses the global as an integer, which is not valid, if it can see the bits. */
NOINLINE static double double_of(uint64_t bits) { return (box){.bits = bits}.number; }
NOINLINE static uint64_t bits_of(double number) { return (box){.number = number}.bits; }

static uintptr_t make(int number) {
  void *object = new_filled(number, SIZE);
  watched[number] = cowrt_weak_new(object);
  return (uintptr_t)object;
}

static void store(void) {
  narrow = make(0);
  wide = (uint64_t)make(1) << 32;
  boxed = double_of(0x7ffc000000000000 | make(2));
}

static void check(void) {
  CHECK(all_bytes_are((void *)narrow, 0, SIZE));
  CHECK(all_bytes_are((void *)(uintptr_t)(wide >> 32), 1, SIZE));
  CHECK(all_bytes_are((void *)(uintptr_t)bits_of(boxed), 2, SIZE));
}

static void kept_until_overwritten(void) {
  in_goroutine(store), trample(SIZE), in_goroutine(check);
  narrow = 0, wide = 0, boxed = double_of(0);
  cowrt_collect();
  for (size_t i = 0; i < LENGTH(watched); i++) CHECK(!cowrt_weak_get(watched[i]));
}

CASES(CASE(kept_until_overwritten))

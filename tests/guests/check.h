/* What the test guests share. Nothing here holds an object across a safepoint, so a guest that
 * promises its roots may include it. */
#ifndef CHECK_H
#define CHECK_H

#include <cowrt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define UNUSED __attribute__((unused))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum { KIB = 1024, MIB = 1024 * KIB, PAGE = 64 * KIB, MILLISECOND = 1000000 };

/* Ends the guest with status 1 unless `left op right` holds. */
#define CHECK_THAT(left, op, right)                                                        \
  do {                                                                                     \
    long long left_ = (left), right_ = (right);                                            \
    if (!(left_ op right_)) fail(__FILE__, __LINE__, #left " " #op " " #right, left_, right_); \
  } while (0)
#define CHECK_EQ(left, right) CHECK_THAT(left, ==, right)
#define CHECK(condition) CHECK_EQ(!!(condition), 1)

UNUSED NOINLINE _Noreturn static void fail(const char *file, int line, const char *claim,
                                           long long left, long long right) {
  fprintf(stderr, "%s:%d: not %s: they are %lld and %lld\n", file, line, claim, left, right);
  exit(1);
}

/* Makes the optimiser forget what it knew of a variable. The copy is real, since an empty asm would
 * not keep the local live, and on wasm clang does not tie a "+r" operand's input to its output. */
#define FORGET(variable) \
  __asm__ volatile("local.get %1\nlocal.set %0" : "=r"(variable) : "r"(variable) : "memory")

/* The same pointer, still needed here, whose target the optimiser must take to be used. */
static inline void *opaque(void *pointer) {
  FORGET(pointer);
  return pointer;
}

/* Built on libc, which has no polls, so that a big block is not a collection for each byte. */
static inline bool all_bytes_are(const void *block, int byte, size_t size) {
  const unsigned char *bytes = opaque((void *)block);
  return size == 0 || (bytes[0] == (unsigned char)byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static inline void *filled(void *block, int byte, size_t size) {
  return opaque(memset(block, byte, size));
}

static inline void *new_filled(int byte, size_t size) {
  return filled(cowrt_alloc(size), byte, size);
}

/* Collects, then writes over any object of this size that was freed, whatever its kind. */
static inline void trample(size_t size) {
  cowrt_collect();
  for (int i = 0; i < 32; i++) {
    filled(cowrt_alloc(size), 0xEE, size);
    filled(cowrt_alloc_noscan(size), 0xEE, size);
  }
}

static inline size_t live_bytes_now(void) {
  cowrt_collect();
  return cowrt_live_bytes();
}

static inline cowrt_stats stats_now(void) {
  cowrt_stats stats;
  cowrt_read_stats(&stats);
  return stats;
}

static inline size_t memory_bytes(void) { return __builtin_wasm_memory_size(0) * PAGE; }

#endif

/* These guests are also built natively against Boehm's own collector, so they use nothing of cowrt.
 *
 * A stale word may keep any one object, so a claim that objects die is made of most of many. */
#include <gc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../case_list.h"

#define NOINLINE __attribute__((noinline, unused))

enum { MANY = 100, MOST = 90, MIB = 1 << 20 };

#define CHECK(claim) \
  ((claim) ? (void)0 : (fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #claim), exit(1)))

__attribute__((constructor)) static void initialize(void) { GC_INIT(); }

NOINLINE static int all_bytes_are(const void *block, int byte, size_t size) {
  const unsigned char *bytes = block;
  return size == 0 || (bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* Collects, then writes over any object of this size that was freed. */
NOINLINE static void trample(size_t size) {
  GC_gcollect();
  for (int i = 0; i < 2 * MANY; i++) {
    GC_reachable_here(memset(GC_MALLOC(size), 0xEE, size));
    GC_reachable_here(memset(GC_MALLOC_ATOMIC(size), 0xEE, size));
  }
}

/* Each is cleared when an object from `watched` dies. */
static void *watchers[MANY];

NOINLINE static void *watched(int index, void *object) {
  watchers[index] = (void *)GC_HIDE_POINTER(object);
  CHECK(GC_general_register_disappearing_link(&watchers[index], object) == GC_SUCCESS);
  return object;
}

NOINLINE static int dead_after_collecting(void) {
  GC_gcollect();
  int dead = 0;
  for (int i = 0; i < MANY; i++) dead += !watchers[i];
  return dead;
}

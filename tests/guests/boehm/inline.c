/* GC_malloc with constant sizes, which the pass inlines. The sizes of slots are cowrt's. */
#include "check.h"

static void *volatile kept[2 * MANY];

#define CHECK_SLOTS(size, slot)                                           \
  for (int i = 0; i < MANY; i++) {                                        \
    kept[2 * i] = memset(GC_malloc(size), i, (size));                     \
    kept[2 * i + 1] = memset(GC_malloc_atomic(size), i, (size));          \
  }                                                                       \
  trample(size);                                                          \
  for (int i = 0; i < 2 * MANY; i++)                                      \
    CHECK(GC_base(kept[i]) == kept[i] && GC_size(kept[i]) == (slot) &&    \
          all_bytes_are(kept[i], i / 2, size))

static void padded(void) {
  CHECK_SLOTS(0, 8);
  CHECK_SLOTS(7, 8);
  CHECK_SLOTS(8, 16);
  CHECK_SLOTS(120, 128);
}

static void unpadded(void) {
  GC_set_all_interior_pointers(0);
  CHECK(!GC_get_all_interior_pointers());
  CHECK_SLOTS(9, 16);
  CHECK_SLOTS(8, 8);
  CHECK_SLOTS(120, 120);
}

CASES(CASE(padded), CASE(unpadded))

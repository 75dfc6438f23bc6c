/* Room of varying size, in shapes where LLVM computes an address from the old stack pointer. Each
 * runs in a new goroutine, whose stack is too small for it. */
#include <alloca.h>

#include "cases.h"

static int distance(const char *from, const char *to) { return to - from; }
static int (*volatile measure)(const char *, const char *) = distance;
static volatile int twenty = 20, many = 5000, large = 100000;

#define IN_A_GOROUTINE(name)                  \
  NOINLINE static void name##_body(void);     \
  static void name(void) { in_goroutine(name##_body); } \
  NOINLINE static void name##_body(void)

IN_A_GOROUTINE(the_last_byte) {
  int n = twenty;
  char text[n * 16];
  filled(text, 'x', n * 16);
  text[n * 16 - 1] = 0;
  CHECK_EQ(strnlen(opaque(text), n * 16), 319);
}

IN_A_GOROUTINE(the_end) {
  int n = twenty;
  int numbers[4 * n];
  CHECK_EQ(measure((char *)numbers, (char *)(numbers + 4 * n)), 320);
}

IN_A_GOROUTINE(the_end_beside_a_fixed_frame) {
  char fixed[32];
  size_t size = (twenty * 100 + 15) & ~15;
  char varying[size];
  filled(fixed, 1, sizeof fixed);
  char *end = varying + size;
  cowrt_yield();
  CHECK_EQ(measure(varying, end), 2000);
  CHECK_EQ(measure(end - twenty * 16, end - 1), 319);
  CHECK(all_bytes_are(fixed, 1, sizeof fixed));
}

IN_A_GOROUTINE(offsets_into_constant_ones_that_pile_up) {
  for (int i = 0, n = many; i < n; i++) {
    char *room = alloca(64);
    CHECK_EQ(measure(room, room + 40), 40);
  }
}

NOINLINE static void aligned_with_no_frame(int n) {
  _Alignas(64) char aligned[n];
  filled(aligned, 2, n);
  cowrt_yield();
  opaque(aligned);
}

NOINLINE static void padded(int pad) {
  char padding[pad];
  opaque(padding);
  aligned_with_no_frame(twenty + 44);
  opaque(padding);
}

static void guarded(void *pad) {
  char guard[64];
  filled(guard, 1, sizeof guard);
  padded((int)(intptr_t)pad);
  CHECK(all_bytes_are(guard, 1, sizeof guard));
  unfinished--;
}

static void an_aligned_one_at_every_distance_from_the_limit(void) {
  for (intptr_t pad = 16; pad <= 512; pad += 16) unfinished++, cowrt_go(guarded, (void *)pad);
  while (unfinished) cowrt_yield();
}

NOINLINE static void big_frame(void) {
  char big[40000];
  filled(big, 3, sizeof big);
  cowrt_yield();
  CHECK(all_bytes_are(big, 3, sizeof big));
}

IN_A_GOROUTINE(a_constant_one_after_a_scope_that_moved) {
  if (!twenty) return;
  {
    char gone[large];
    opaque(gone);
  }
  char *kept = filled(alloca(32), 4, 32);
  big_frame();
  CHECK(all_bytes_are(kept, 4, 32));
}

static void park_in_a_small_one(void *gate) {
  char text[twenty];
  snprintf(text, twenty, "%d", twenty);
  cowrt_chan_recv(gate, NULL);
  CHECK_EQ(strcmp(text, "20"), 0);
}

static void ordinary_ones_take_little_memory(void) {
  cowrt_chan *gate = cowrt_chan_new(0, 0);
  for (int i = 0; i < 2000; i++) cowrt_go(park_in_a_small_one, gate);
  settle();
  CHECK_THAT(memory_bytes(), <, 12 * MIB);
  cowrt_chan_close(gate);
  settle();
}

NOINLINE static void swap_bytes(char *left, char *right, int count) {
  while (count--) {
    char byte = *left;
    *left++ = *right;
    *right++ = byte;
  }
}

static void *volatile pair[2];
static void make_pair(void) { pair[0] = new_filled(5, 16); }

static void a_pointer_swapped_byte_by_byte(void) {
  in_goroutine(make_pair);
  swap_bytes(opaque((void *)&pair[0]), opaque((void *)&pair[1]), twenty / 5);
  trample(16);
  CHECK(all_bytes_are(pair[1], 5, 16));
}

CASES(CASE(the_last_byte), CASE(the_end), CASE(the_end_beside_a_fixed_frame),
      CASE(offsets_into_constant_ones_that_pile_up),
      CASE(an_aligned_one_at_every_distance_from_the_limit),
      CASE(a_constant_one_after_a_scope_that_moved), LARGE_CASE(ordinary_ones_take_little_memory),
      CASE(a_pointer_swapped_byte_by_byte))

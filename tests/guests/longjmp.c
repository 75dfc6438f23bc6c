/* setjmp and longjmp among suspensions, goroutines and collections. */
#include <alloca.h>
#include <setjmp.h>

#include "cases.h"

/* Every frame has been saved on the heap by the time that the innermost jumps. */
NOINLINE static int sink(jmp_buf to, int depth, int value) {
  if (depth == 0) {
    cowrt_yield();
    if (value >= 0) longjmp(to, value);
    return 0;
  }
  int below = sink(to, depth - 1, value);
  FORGET(below);
  return below + 1;
}

NOINLINE static int value_of_a_jump(int depth, int value) {
  jmp_buf here;
  switch (setjmp(here)) {
    case 0: return -sink(here, depth, value);
    case 1: return 1;
    case 7: return 7;
    default: return -1;
  }
}

static void through_saved_frames(void) {
  cowrt_go(call_and_finish, (void *)settle);
  CHECK_EQ(value_of_a_jump(50, 7), 7);
  CHECK_EQ(value_of_a_jump(50, -1), -50);
}

static void through_more_frames_than_an_engine_holds(void) {
  CHECK_EQ(value_of_a_jump(200000, 7), 7);
}

static void zero_arrives_as_one(void) { CHECK_EQ(value_of_a_jump(3, 0), 1); }

static void past_other_handlers_and_back_again(void) {
  jmp_buf first, second;
  volatile int steps = 0;
  if (setjmp(first)) steps = steps * 10 + 1;
  if (steps == 0) {
    if (setjmp(second)) steps = steps * 10 + 2, sink(first, 2, 1);
    CHECK_EQ(value_of_a_jump(1, 7), 7);
    sink(second, 2, 1);
  }
  CHECK_EQ(steps, 21);
}

static void other_spellings(void) {
  sigjmp_buf with_mask;
  jmp_buf without;
  void (*volatile jump)(jmp_buf, int) = longjmp;
  volatile int landings = 0;
  if (sigsetjmp(with_mask, 1) == 0) siglongjmp(with_mask, 1);
  landings++;
  if (_setjmp(without) == 0) _longjmp(without, 1);
  landings++;
  if (setjmp(without) == 0) jump(without, 1);
  CHECK_EQ(landings, 2);
}

/* Each level has its own handler, which is not the target, and more stack than a segment holds. */
NOINLINE static void fill_stack(jmp_buf to, int depth) {
  jmp_buf other;
  size_t size = 1000 + depth * 9000;
  FORGET(size);
  filled(alloca(size), 0xEE, size);
  if (setjmp(other)) CHECK(!"the wrong handler");
  cowrt_yield();
  if (depth == 0) longjmp(to, 1);
  fill_stack(to, depth - 1);
  CHECK(!"returned");
}

NOINLINE static void *next_frame(void) {
  char byte;
  cowrt_yield();
  return opaque(&byte);
}

static void across_segments_and_allocas(void) {
  size_t size = 3000;
  FORGET(size);
  char *own = filled(alloca(size), 0x11, size);
  volatile size_t bytes_early = 0;
  for (volatile int round = 0; round < 40; round++) {
    jmp_buf here;
    if (setjmp(here) == 0) fill_stack(here, 8);
    char *next = next_frame();
    CHECK(next < own || next >= own + size);
    CHECK(all_bytes_are(own, 0x11, size));
    if (round == 2) bytes_early = memory_bytes();
  }
  CHECK_EQ(memory_bytes(), bytes_early);
}

typedef struct handler {
  struct handler *outer;
  jmp_buf landing;
  volatile int status;
} handler;

static handler *innermost;

/* As Lua protects a call. LLVM allocates this frame as it would an alloca, and reaches the buffer
 * from the old stack pointer. */
NOINLINE static int protect(void (*body)(int), int depth) {
  handler own;
  own.status = 0, own.outer = innermost, innermost = &own;
  if (setjmp(own.landing) == 0) body(depth);
  innermost = own.outer;
  return own.status;
}

static void nest_and_jump(int depth) {
  cowrt_yield();
  innermost->status = 1 + (depth ? protect(opaque(nest_and_jump), depth - 1) : 0);
  longjmp(innermost->landing, 1);
}

static void nest_deeply(void) { CHECK_EQ(protect(opaque(nest_and_jump), 99), 100); }

static void a_buffer_that_starts_a_new_segment(void) { in_goroutine(nest_deeply); }

static jmp_buf *out_of_sort;
static int comparisons;

static int compare_or_jump(const void *left, const void *right) {
  cowrt_yield();
  if (out_of_sort && ++comparisons == 20) longjmp(*out_of_sort, 1);
  return *(const int *)left - *(const int *)right;
}

static void out_of_qsort(void) {
  static int numbers[32];
  jmp_buf here;
  out_of_sort = &here;
  for (volatile int round = 0; round < 2; round++) {
    for (int i = 0; i < 32; i++) numbers[i] = i * 13 % 32;
    if (setjmp(here)) out_of_sort = NULL;
    else qsort(numbers, 32, sizeof(int), compare_or_jump);
  }
  CHECK_EQ(comparisons, 20);
  for (int i = 0; i < 32; i++) CHECK_EQ(numbers[i], i);
}

NOINLINE static void jump_with_roots(jmp_buf to) {
  COWRT_ROOTS(held, 1);
  held[0] = cowrt_alloc(16);
  sink(to, 2, 1);
}

static void the_root_chain_is_as_at_the_setjmp(void) {
  COWRT_ROOTS(outer, 1);
  outer[0] = new_filled(0x22, 16);
  cowrt_root_frame *before = llvm_gc_root_chain;
  jmp_buf here;
  if (setjmp(here) == 0) {
    /* Entered after the setjmp, in the handler's own function. */
    COWRT_ROOTS(inner, 2);
    inner[0] = cowrt_alloc(16);
    jump_with_roots(here);
  }
  CHECK(llvm_gc_root_chain == before);
  trample(16);
  CHECK(all_bytes_are(outer[0], 0x22, 16));
}

static void an_object_held_only_for_the_landing(void) {
  void *object = new_filled(0x33, 48);
  jmp_buf here;
  if (setjmp(here) == 0) {
    trample(48);
    longjmp(here, 1);
  }
  CHECK(all_bytes_are(object, 0x33, 48));
}

static void jump_and_report(void *results) {
  static _Atomic int started;
  int *index = cowrt_alloc(sizeof *index);
  *index = started++;
  jmp_buf here;
  if (setjmp(here) == 0) sink(here, *index % 5, *index % 2 ? 1 : -1);
  cowrt_chan_send(results, index);
}

static void in_many_goroutines(void) {
  cowrt_chan *results = cowrt_chan_new(sizeof(int), 0);
  for (int i = 0; i < 100; i++) cowrt_go(jump_and_report, results);
  trample(sizeof(int));
  int sum = 0;
  for (int i = 0, index; i < 100; i++) cowrt_chan_recv(results, &index), sum += index;
  CHECK_EQ(sum, 4950);
}

CASES(CASE(through_saved_frames), LARGE_CASE(through_more_frames_than_an_engine_holds),
      CASE(zero_arrives_as_one), CASE(past_other_handlers_and_back_again), CASE(other_spellings),
      CASE(across_segments_and_allocas), CASE(a_buffer_that_starts_a_new_segment),
      CASE(out_of_qsort),
      CASE(the_root_chain_is_as_at_the_setjmp), CASE(an_object_held_only_for_the_landing),
      CASE(in_many_goroutines))

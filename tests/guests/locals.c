/* Objects that only wasm locals, the operand stack and linear stacks hold. */
#include "cases.h"

typedef struct node {
  struct node *next;
  int value;
} node;

NOINLINE static int *new_int(int value) {
  int *object = cowrt_alloc(sizeof *object);
  *object = value;
  return object;
}

NOINLINE static int collect_and_reuse(void) {
  trample(sizeof(int));
  return 1;
}

static void list_whose_head_is_a_local(void) {
  node *head = NULL;
  for (int i = 0; i < 10000; i++) {
    node *n = cowrt_alloc(sizeof *n);
    *n = (node){head, i};
    head = n;
  }
  trample(sizeof(node));
  int sum = 0;
  for (; head; head = head->next) sum += head->value;
  CHECK_EQ(sum, 49995000);
}

NOINLINE static int read_first(int *object, int scale) { return *object * scale; }
NOINLINE static int read_last(int scale, int *object) { return *object * scale; }

static void argument_evaluated_before_a_collection(void) {
  CHECK_EQ(read_first(new_int(7), collect_and_reuse()), 7);
  CHECK_EQ(read_last(collect_and_reuse(), new_int(7)), 7);
}

NOINLINE static int *returns_after_a_collection(int depth) {
  if (depth == 0) return new_int(7);
  int *object = returns_after_a_collection(depth - 1);
  collect_and_reuse();
  return object;
}

static void result_passed_up_through_resumed_frames(void) {
  CHECK_EQ(*returns_after_a_collection(10), 7);
}

static void interior_pointer(void) {
  static const size_t sizes[] = {8, 24, 200, 5000, 40000, MIB};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    char *last = opaque((char *)new_filled(7, sizes[i]) + sizes[i] - 1);
    trample(sizes[i]);
    CHECK(all_bytes_are(last + 1 - sizes[i], 7, sizes[i]));
  }
}

static void pointer_just_past_the_end(void) {
  static const size_t sizes[] = {8, 64, 128, 1024, 8192, PAGE};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    char *end = opaque((char *)new_filled(7, sizes[i]) + sizes[i]);
    trample(sizes[i]);
    CHECK(all_bytes_are((char *)opaque(end) - sizes[i], 7, sizes[i]));
  }
}

NOINLINE static uint64_t two_objects_in_a_word(void) {
  return (uint64_t)(uintptr_t)new_int(7) << 32 | (uintptr_t)new_int(8);
}

static void both_halves_of_a_64_bit_local(void) {
  uint64_t pair = two_objects_in_a_word();
  collect_and_reuse();
  FORGET(pair);
  CHECK_EQ(*(int *)(uintptr_t)(pair >> 32), 7);
  CHECK_EQ(*(int *)(uintptr_t)pair, 8);
}

/* With -msimd128 this is one v128. */
typedef uintptr_t lanes __attribute__((vector_size(16)));

NOINLINE static lanes four_objects_in_a_vector(void) {
  return (lanes){(uintptr_t)new_int(0), (uintptr_t)new_int(1), (uintptr_t)new_int(2),
                 (uintptr_t)new_int(3)};
}

NOINLINE static void check_lanes(lanes objects) {
  for (int i = 0; i < 4; i++) CHECK_EQ(*(int *)objects[i], i);
}

static void every_lane_of_a_vector(void) {
  lanes objects = four_objects_in_a_vector();
  collect_and_reuse();
  check_lanes(objects);
}

NOINLINE static void hold_in_every_frame(int depth) {
  int *held[300] = {0}; /* big enough that the frames span several segments */
  opaque(held);
  held[depth] = new_int(depth);
  depth ? hold_in_every_frame(depth - 1) : (void)collect_and_reuse();
  CHECK_EQ(*held[depth], depth);
}

static void arrays_on_earlier_stack_segments(void) { hold_in_every_frame(100); }

static int compare_after_a_collection(const void *left, const void *right) {
  collect_and_reuse();
  return *(const char *)left - *(const char *)right;
}

static void object_that_only_libc_holds(void) {
  static const char key = 'e';
  const char *found =
      bsearch(&key, strcpy(cowrt_alloc(8), "abcdefg"), 7, 1, compare_after_a_collection);
  CHECK(found && strcmp(found, "efg") == 0);
}

static cowrt_chan *gate, *results;

static void hold_index_while_parked(void *index) {
  int *object = new_int((int)(intptr_t)index);
  cowrt_chan_recv(gate, NULL);
  cowrt_chan_send(results, object);
}

static void locals_of_parked_goroutines(void) {
  gate = cowrt_chan_new(0, 0), results = cowrt_chan_new(sizeof(int), 0);
  for (intptr_t i = 0; i < 100; i++) cowrt_go(hold_index_while_parked, (void *)i);
  settle();
  collect_and_reuse();
  cowrt_chan_close(gate);
  int sum = 0;
  for (int i = 0, index; i < 100 && cowrt_chan_recv(results, &index); i++) sum += index;
  CHECK_EQ(sum, 4950);
}

CASES(CASE(list_whose_head_is_a_local), CASE(argument_evaluated_before_a_collection),
      CASE(result_passed_up_through_resumed_frames), CASE(interior_pointer),
      CASE(pointer_just_past_the_end), CASE(both_halves_of_a_64_bit_local),
      CASE(every_lane_of_a_vector), CASE(arrays_on_earlier_stack_segments),
      CASE(object_that_only_libc_holds), CASE(locals_of_parked_goroutines))

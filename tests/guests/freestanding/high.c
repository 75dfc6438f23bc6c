/* On wasm64, objects and stacks above 4 GiB live while they are held, and no longer. The memory
 * below is grown past and never touched, so the system need not back it. */
#include "../check.h"

enum { SIZE = 48, WORKERS = 8, GARBAGE = 16 * MIB };

static void **global;
static cowrt_chan *objects;
static volatile bool stacks_are_high;

static void *high(void *address) {
  CHECK_THAT((uintptr_t)address >> 32, >, 0);
  return address;
}

NOINLINE static void **new_pair(int mark) {
  void **parent = high(cowrt_alloc(SIZE));
  *parent = high(new_filled(mark, SIZE));
  return parent;
}

static void check_pair(void **parent, int mark) { CHECK(all_bytes_are(*parent, mark, SIZE)); }

static void hold(void *argument) {
  void **in_a_local = new_pair(2), **on_the_stack[KIB] = {new_pair(3)}, **sent = new_pair(4);
  high(opaque(on_the_stack));
  cowrt_chan_send(objects, &sent);
  trample(SIZE);
  check_pair(argument, 1), check_pair(in_a_local, 2), check_pair(on_the_stack[0], 3);
  cowrt_chan_send(objects, &sent);
}

static void use_a_stack(UNUSED void *unused) {
  char on_the_stack;
  stacks_are_high = (uintptr_t)opaque(&on_the_stack) >> 32;
  cowrt_chan_recv(NULL, NULL);
}

/* Makes the gap, and uses up what the heap has below it. */
COWRT_NOSPLIT static void leave_low_memory(void) {
  CHECK(__builtin_wasm_memory_grow(0, (1ul << 32) / PAGE) != SIZE_MAX);
  while ((uintptr_t)opaque(malloc(SIZE)) >> 32 == 0) {}
  while (!stacks_are_high) cowrt_go(use_a_stack, NULL), cowrt_yield();
}

int main(void) {
  leave_low_memory();
  global = new_pair(5);
  void ***from_malloc = high(malloc(SIZE));
  *from_malloc = new_pair(6);
  objects = high(cowrt_chan_new(sizeof(void *), WORKERS));
  for (int i = 0; i < WORKERS; i++) cowrt_go(hold, new_pair(1));
  for (int i = 0; i < 2 * WORKERS; i++) {
    void **received;
    cowrt_chan_recv(objects, &received);
    trample(SIZE);
    check_pair(received, 4);
  }
  for (int i = 0; i < 64; i++) high(opaque(cowrt_alloc(GARBAGE / 64)));
  trample(SIZE);
  CHECK_THAT(cowrt_live_bytes(), <, GARBAGE / 8);
  check_pair(global, 5), check_pair(*from_malloc, 6);
  cowrt_verify_heap();
  puts("ok");
}

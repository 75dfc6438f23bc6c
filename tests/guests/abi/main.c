/* Drives the WAT of docs/reference/abi.md and docs/manual/compilers.md. With an argument it runs
 * under gcstress, which has no fast paths. */
#include "../check.h"

COWRT_PROMISE_ROOTS;
COWRT_PROMISE_BARRIERS;

typedef struct cell {
  uintptr_t value;
  struct cell *next;
} cell;

void **alloc_16(void);
cell *alloc_struct(cowrt_layout);
cell *new_cell(cowrt_layout, uintptr_t value);
void insert_after(cowrt_layout, cell *, uintptr_t value);
cell *new_pair(cowrt_layout);
void spin_until_set(int *flag);
void inline_poll(void);

/* Wasm globals. */
__attribute__((address_space(1))) uintptr_t heap_address, chain_address, budget_address, map_address;

static int slow_paths, rounds;
static bool is_stressed;
static cowrt_layout layout;

void *counted_alloc(size_t size) { return slow_paths++, cowrt_alloc(size); }
void *counted_alloc_struct(cowrt_layout it) { return slow_paths++, cowrt_alloc_struct(it); }
void counted_write_slow(void **slot) { slow_paths++, cowrt_write_slow(slot); }

static void was_mostly_fast(void) {
  CHECK(is_stressed ? slow_paths == rounds : slow_paths < rounds / 10);
  slow_paths = 0;
}

/* The runtime's own allocations come between, from the same run. */
static void sized_objects(void) {
  COWRT_ROOTS(head, 1);
  for (int i = 0; i < rounds; i++) {
    void **object = alloc_16();
    CHECK(cowrt_base(object) == object && cowrt_size(object) == 16 && all_bytes_are(object, 0, 16));
    object[3] = *head;
    *head = object;
    if (i % 100 == 0) filled(cowrt_alloc(16), 0xEE, 16);
  }
  was_mostly_fast();
  CHECK_EQ(live_bytes_now(), 16 * rounds);
  *(void *volatile *)head = NULL;
}

static void structs(void) {
  COWRT_ROOTS(head, 1);
  for (int i = 0; i < rounds; i++) {
    cell *object = alloc_struct(layout);
    CHECK(cowrt_base(object) == object && all_bytes_are(object, 0, sizeof *object));
    object->next = *head;
    *head = object;
    if (i % 100) continue;
    cell *garbage = cowrt_alloc_struct(layout);
    object->value = garbage->value = (uintptr_t)garbage;
  }
  was_mostly_fast();
  cowrt_collect();
  CHECK_EQ(stats_now().live_objects, rounds);
}

static void barriers(void) {
  COWRT_ROOTS(old, 1);
  *old = new_cell(layout, 0);
  cowrt_collect();
  uint64_t minors = stats_now().minor_collections;
  for (int i = 1; i <= rounds; i++) {
    insert_after(layout, *old, i);
    opaque(cowrt_alloc_noscan(128));
  }
  CHECK(stats_now().minor_collections > minors);
  int expected = rounds;
  for (cell *c = ((cell *)*old)->next; c; c = c->next) CHECK_EQ(c->value, expected--);
  CHECK_EQ(expected, 0);
}

static void roots(void) {
  cowrt_root_frame *before = llvm_gc_root_chain;
  for (int i = 0; i < rounds; i++) {
    cell *pair = new_pair(layout);
    CHECK(pair->value == 1 && pair->next->value == 2 && llvm_gc_root_chain == before);
  }
}

static void set(void *flag) { *(int *)flag = 1; }

void counted_poll_slow(void) {
#ifdef COWRT_NO_PASS
  slow_paths++, cowrt_poll_slow();
#endif
}

static void polls(void) {
  static int flag;
  cowrt_timer_start(0, set, &flag);
  spin_until_set(&flag);
#ifdef COWRT_NO_PASS
  budget_address = (uintptr_t)&cowrt_poll_budget;
  slow_paths = 0;
  for (int i = 0; i < 3 * 1024; i++) inline_poll();
  CHECK_EQ(slow_paths, 3);
#endif
}

int main(int argc, UNUSED char **argv) {
  static const cowrt_root_map one_root = {1, 0};
  heap_address = (uintptr_t)&cowrt_heap;
  chain_address = (uintptr_t)&llvm_gc_root_chain;
  map_address = (uintptr_t)&one_root;
  is_stressed = argc > 1;
  rounds = is_stressed ? 200 : 100000;
  layout = cowrt_layout_new(sizeof(cell), &(uint8_t){2});
  sized_objects();
  structs();
  barriers();
  roots();
  polls();
  puts("ok");
}

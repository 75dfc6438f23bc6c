/* Programs with little live data, whose numbers look like addresses in the heap. */
#include <gc.h>

#include "cases.h"

#define CHECK_MEMORY(mebibytes) CHECK_THAT(memory_bytes(), <=, (mebibytes) * MIB)

/* ---- Counters. Each passes through the heap, and one dead node keeps all later ones. ---- */

enum { QUEUED = 100, COUNT = 12000000 };

typedef struct node {
  struct node *next;
  unsigned value;
} node;

static node *head, *tail;

NOINLINE static void push(unsigned value) {
  node *last = cowrt_alloc(sizeof *last);
  last->value = value;
  *(tail ? &tail->next : &head) = last;
  tail = last;
}

NOINLINE static void turn(unsigned value) {
  push(value);
  if (value < QUEUED) return;
  CHECK_EQ(head->value, value - QUEUED);
  head = head->next;
}

static void a_counter_in_a_local(void) {
  for (unsigned i = 0; i < COUNT; i++) turn(i);
  CHECK_MEMORY(32);
}

static unsigned serial;

NOINLINE static unsigned next_serial(void) { return serial++; }

static void a_counter_in_a_static(void) {
  for (int left = COUNT; left > 0; left--) turn(next_serial());
  CHECK_MEMORY(32);
}

NOINLINE static void count_through(unsigned first, unsigned count) {
  if (count == 1) return turn(first);
  count_through(first, count / 2);
  count_through(first + count / 2, count - count / 2);
}

static void a_counter_in_a_parameter(void) {
  count_through(0, COUNT);
  CHECK_MEMORY(32);
}

NOINLINE static node *force(node *cell, unsigned value) {
  if (!cell->next) {
    node *next = cowrt_alloc(sizeof *next);
    next->value = value;
    cell->next = next;
  }
  return cell->next;
}

static void a_lazy_stream(void) {
  head = cowrt_alloc(sizeof *head);
  for (unsigned i = 1; i < COUNT; i++) head = force(head, i);
  CHECK_EQ(head->value, COUNT - 1);
  CHECK_MEMORY(32);
}

/* ---- Hashes. Each table has enough of them to keep another. ---- */

static unsigned hash_of(unsigned key) {
  unsigned hash = key * 2654435761u;
  return (hash ^ hash >> 15) * 2246822519u;
}

typedef struct entry {
  struct entry *next;
  unsigned hash, key;
} entry;

static void *volatile current;

static void chained_tables(void) {
  enum { ENTRIES = 100000 };
  for (unsigned key = 0; key < 100 * ENTRIES;) {
    entry **buckets = cowrt_alloc(ENTRIES * sizeof *buckets);
    for (int i = 0; i < ENTRIES; i++, key++) {
      unsigned hash = hash_of(key);
      entry *added = cowrt_alloc(sizeof *added);
      *added = (entry){buckets[hash % ENTRIES], hash, i};
      buckets[hash % ENTRIES] = added;
    }
    current = buckets;
  }
  CHECK_MEMORY(48);
}

enum { SLOTS = 20000 };

typedef struct {
  unsigned hash;
  const char *key;
} slot;

static void open_addressing(void) {
  for (unsigned key = 0; key < 1000 * SLOTS;) {
    slot *table = cowrt_alloc(SLOTS * sizeof *table);
    for (int i = 0; i < SLOTS / 2; i++) {
      unsigned hash = hash_of(key++);
      table[hash % SLOTS] = (slot){hash, "key"};
    }
    current = table;
  }
  CHECK_MEMORY(32);
}

/* Nothing shows that these hashes are numbers, so the program says how it points at its tables. */
static void fill_unproven_tables(void *(*allocate)(size_t)) {
  for (unsigned key = 0; key < 1000 * SLOTS;) {
    slot *table = allocate(SLOTS * sizeof *table);
    for (int i = 0; i < SLOTS / 2; i++) {
      static volatile unsigned hash;
      *(unsigned *)opaque((void *)&hash) = hash_of(key++);
      table[hash % SLOTS] = (slot){hash, "key"};
    }
    current = table;
  }
  CHECK_MEMORY(32);
}

static void tables_without_interior_pointers(void) {
  GC_set_all_interior_pointers(0);
  fill_unproven_tables(GC_malloc);
}

static void tables_that_are_held_by_their_heads(void) {
  fill_unproven_tables(GC_malloc_ignore_off_page);
}

static uint32_t checksums[1024];

static void a_static_table_beside_large_buffers(void) {
  for (unsigned i = 0; i < LENGTH(checksums); i++) {
    uint32_t sum = i;
    for (int bit = 0; bit < 32; bit++) sum = sum >> 1 ^ (sum & 1 ? 0xedb88320 : 0);
    checksums[i] = sum;
  }
  opaque(checksums);
  for (int round = 0; round < 200; round++) current = cowrt_alloc_unzeroed(32 * MIB);
  CHECK_MEMORY(160);
}

/* ---- A word that held a number keeps its object once it holds a pointer. ---- */

static void replace_numbers(uintptr_t *words, size_t count, bool in_bulk) {
  for (size_t i = 0; i < count; i++) words[i] = 2 * MIB + 64 * i;
  opaque(words);
  for (size_t i = 0; i < count; i++) {
    void *object = new_filled(i + 1, 40);
    volatile size_t bytes = sizeof object;
    if (in_bulk) memcpy(&words[i], &object, bytes);
    else words[i] = (uintptr_t)object;
  }
  trample(40);
  for (size_t i = 0; i < count; i++) CHECK(all_bytes_are((void *)words[i], i + 1, 40));
}

static void pointers_replace_numbers(void) {
  enum { WORDS = 24 };
  static uintptr_t fixed[WORDS];
  for (int in_bulk = 0; in_bulk < 2; in_bulk++) {
    replace_numbers(fixed, WORDS, in_bulk);
    replace_numbers(cowrt_alloc(sizeof fixed), WORDS, in_bulk);
    replace_numbers(malloc(sizeof fixed), WORDS, in_bulk);
  }
}

static void make_displaced_pointers(void) {
  char **holder = current = GC_malloc(2 * sizeof *holder);
  holder[0] = (char *)filled(GC_malloc(100 * KIB), 1, 100 * KIB) + 2000;
  holder[1] = (char *)filled(GC_malloc_ignore_off_page(100 * KIB), 2, 100 * KIB) + 2000;
}

static void registered_displacements_keep_their_objects(void) {
  GC_set_all_interior_pointers(0);
  GC_register_displacement(2000);
  in_goroutine(make_displaced_pointers);
  trample(100 * KIB);
  for (int i = 0; i < 2; i++) CHECK(all_bytes_are(((char **)current)[i] - 2000, i + 1, 100 * KIB));
}

CASES(LARGE_CASE(a_counter_in_a_local), LARGE_CASE(a_counter_in_a_static),
      LARGE_CASE(a_counter_in_a_parameter), LARGE_CASE(a_lazy_stream),
      LARGE_CASE(chained_tables),
      LARGE_CASE(open_addressing), LARGE_CASE(tables_without_interior_pointers),
      LARGE_CASE(tables_that_are_held_by_their_heads),
      LARGE_CASE(a_static_table_beside_large_buffers), CASE(pointers_replace_numbers),
      CASE(registered_displacements_keep_their_objects))

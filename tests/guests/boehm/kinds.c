/* Typed allocation, kinds and mark procedures, and the calls for threads. */
#define GC_THREADS
#include "check.h"

#include <gc/gc_mark.h>
#include <gc/gc_typed.h>

enum { WORD = sizeof(GC_word), PAYLOAD = 24 };

/* Is given a holder and an object, and puts the one in the other. */
typedef void storer(void **holder, void *object);

static void **holders[MANY];
static size_t slot;

static void in_slot(void **holder, void *object) { holder[slot] = object; }

NOINLINE static void fill(void *(*make)(void), storer *store) {
  for (int i = 0; i < MANY; i++) {
    holders[i] = make();
    store(holders[i], watched(i, GC_MALLOC_ATOMIC(PAYLOAD)));
  }
}

/* Says whether the holders keep what is stored in that word of theirs. */
static int keeps(void *(*make)(void), size_t word) {
  for (int i = 0; i < MANY; i++) GC_unregister_disappearing_link(&watchers[i]);
  slot = word;
  fill(make, in_slot);
  int dead = dead_after_collecting();
  CHECK(dead == 0 || dead >= MOST);
  return dead == 0;
}

static GC_descr descriptor;
static size_t words;
static int kind;

static void describe(size_t length, size_t first, size_t second) {
  GC_word bitmap[16] = {0};
  GC_set_bit(bitmap, first);
  GC_set_bit(bitmap, second);
  descriptor = GC_make_descriptor(bitmap, words = length);
}

static void *typed(void) { return GC_malloc_explicitly_typed(words * WORD, descriptor); }
static void *three_typed(void) { return GC_calloc_explicitly_typed(3, words * WORD, descriptor); }
static void *of_kind(void) { return GC_generic_malloc(words * WORD, kind); }

static void only_described_words_are_pointers(void) {
  describe(6, 1, 4);
  CHECK(keeps(typed, 1) && keeps(typed, 4) && !keeps(typed, 0) && !keeps(typed, 5));
}

static void a_long_description(void) {
  describe(200, 2, 150);
  CHECK(keeps(typed, 2) && keeps(typed, 150) && !keeps(typed, 199));
}

static void an_array_of_a_type(void) {
  describe(4, 1, 2);
  CHECK(keeps(three_typed, 1) && keeps(three_typed, 6) && keeps(three_typed, 10));
  volatile size_t too_many = SIZE_MAX / 8;
  CHECK(!GC_calloc_explicitly_typed(too_many, 4 * WORD, descriptor));
}

static void kinds_by_length(void) {
  words = 8;
  kind = GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1);
  CHECK(keeps(of_kind, 7));
  kind = GC_new_kind(GC_new_free_list(), 2 * WORD | GC_DS_LENGTH, 0, 1);
  CHECK(keeps(of_kind, 1) && !keeps(of_kind, 5));
}

/* The pointer is in the word that the argument names, and is hidden. */
static struct GC_ms_entry *reveal(GC_word *object, struct GC_ms_entry *top, struct GC_ms_entry *limit,
                                  GC_word argument) {
  return object[argument] ? GC_MARK_AND_PUSH(GC_REVEAL_POINTER(object[argument]), top, limit, NULL) : top;
}

static void hidden_in_slot(void **holder, void *object) { holder[slot] = (void *)GC_HIDE_POINTER(object); }

static void a_mark_procedure_keeps_what_it_reports(void) {
  words = 4, slot = 2;
  kind = GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(reveal), slot), 0, 1);
  fill(of_kind, hidden_in_slot);
  trample(PAYLOAD);
  CHECK(dead_after_collecting() == 0);
  for (int i = 0; i < MANY; i++) holders[i] = GC_REALLOC(holders[i], 100 * WORD);
  CHECK(dead_after_collecting() == 0);
  memset(holders, 0, sizeof holders);
  CHECK(dead_after_collecting() >= MOST);
}

static void dead_objects_with_a_procedure_do_not_pile_up(void) {
  kind = GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(reveal), 0), 0, 1);
  for (int i = 0; i < 500; i++) holders[0] = GC_generic_malloc(MIB, kind);
  CHECK(GC_get_heap_size() < 64 * MIB);
}

static void many_at_once(void) {
  void *list = GC_malloc_many(PAYLOAD);
  trample(PAYLOAD);
  CHECK(list);
  for (; list; list = GC_NEXT(list)) CHECK(all_bytes_are((char *)list + WORD, 0, PAYLOAD - WORD));
}

static void *collect(void *data) {
  trample(PAYLOAD);
  return data;
}

static void *reenter(void *data) { return GC_call_with_gc_active(collect, data); }

static void *worker(void *data) {
  struct GC_stack_base base;
  CHECK(GC_thread_is_registered() && GC_get_stack_base(&base) == GC_SUCCESS);
  CHECK((size_t)((char *)base.mem_base - (char *)&base) < MIB);
  char *own = memset(GC_MALLOC_ATOMIC(PAYLOAD), (intptr_t)data, PAYLOAD);
  CHECK(GC_do_blocking(reenter, data) == data);
  return own;
}

static void threads_keep_their_objects_and_results(void) {
  pthread_t threads[3];
  for (intptr_t i = 0; i < 3; i++) CHECK(!pthread_create(&threads[i], NULL, worker, (void *)(i + 1)));
  for (int i = 0; i < 3; i++) {
    void *result;
    trample(PAYLOAD);
    CHECK(!pthread_join(threads[i], &result) && all_bytes_are(result, i + 1, PAYLOAD));
  }
}

CASES(CASE(only_described_words_are_pointers), CASE(a_long_description), CASE(an_array_of_a_type),
      CASE(kinds_by_length), CASE(a_mark_procedure_keeps_what_it_reports), CASE(many_at_once),
      LARGE_CASE(dead_objects_with_a_procedure_do_not_pile_up), CASE(threads_keep_their_objects_and_results))

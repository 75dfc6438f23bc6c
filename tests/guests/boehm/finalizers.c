/* Finalizers and their order, disappearing links, and roots. */
#include "check.h"

#include <gc/gc_mark.h>

typedef struct node {
  struct node *next;
  int index, depth;
} node;

typedef void registration(void *, GC_finalization_proc, void *, GC_finalization_proc *, void **);

/* How many of each chain's nodes have been finalized, and how many in all. */
static int finalized_of[MANY], finalized;

static void count(void *object, void *data) {
  (void)object, (void)data;
  finalized++;
}

static void count_in_order(void *object, void *data) {
  node *n = object;
  CHECK(!strcmp(data, "data") && n->depth == finalized_of[n->index]++);
  CHECK(!n->next || n->next->index == n->index);
  finalized++;
}

/* Leaves MANY dead chains, or rings. */
NOINLINE static void drop(registration *enrol, GC_finalization_proc finalizer, int length,
                          int is_ring) {
  GC_disable();
  for (int i = 0; i < MANY; i++) {
    node *head = NULL, *tail = NULL;
    for (int depth = length - 1; depth >= 0; depth--) {
      node *n = GC_NEW(node);
      *n = (node){head, i, depth};
      enrol(head = n, finalizer, GC_STRDUP("data"), NULL, NULL);
      if (!tail) tail = n;
    }
    if (is_ring) tail->next = head;
  }
  GC_enable();
}

static void a_chain_is_finalized_from_its_head(void) {
  drop(GC_register_finalizer, count_in_order, 3, 0);
  for (int round = 1; round <= 3; round++) {
    trample(5);
    CHECK(finalized >= round * MOST);
  }
}

static void one_link_in_each_collection(void) {
  drop(GC_register_finalizer_ignore_self, count_in_order, 2, 0);
  GC_gcollect();
  CHECK(finalized >= MOST && finalized <= MANY);
}

static void finalized_after(registration *enrol, int ring_length, int least, int most) {
  finalized = 0;
  drop(enrol, count, ring_length, 1);
  for (int i = 0; i < 3; i++) GC_gcollect();
  CHECK(finalized >= least && finalized <= most);
}

static void cycles(void) {
  GC_set_warn_proc(GC_ignore_warn_proc);
  finalized_after(GC_register_finalizer, 1, 0, 0);
  finalized_after(GC_register_finalizer_ignore_self, 2, 0, 0);
  finalized_after(GC_register_finalizer_ignore_self, 1, MOST, MANY);
  finalized_after(GC_register_finalizer_no_order, 2, 2 * MOST, 3 * MANY);
}

static void the_last_registration_counts(void) {
  GC_finalization_proc old = count;
  void *data = &old;
  GC_REGISTER_FINALIZER(watchers, count, NULL, &old, &data);
  CHECK(!old && !data);
  for (int i = 0; i < MANY; i++) {
    void *object = GC_MALLOC(8);
    GC_REGISTER_FINALIZER(object, count_in_order, watchers, &old, &data);
    CHECK(!old && !data);
    GC_REGISTER_FINALIZER_NO_ORDER(object, count, NULL, &old, &data);
    CHECK(old == count_in_order && data == watchers);
    if (i % 2) GC_REGISTER_FINALIZER(object, NULL, NULL, NULL, NULL);
  }
  GC_gcollect();
  CHECK(finalized >= MOST / 2 && finalized <= MANY / 2);
}

static node *volatile risen[MANY];

static void resurrect(void *object, void *data) {
  GC_reachable_here(GC_MALLOC(sizeof(node)));
  risen[((node *)object)->index] = object;
  count(object, data);
}

static void a_finalizer_may_allocate_and_resurrect(void) {
  drop(GC_register_finalizer, resurrect, 1, 0);
  trample(sizeof(node));
  trample(sizeof(node));
  CHECK(finalized >= MOST && finalized <= MANY);
  for (int i = 0; i < MANY; i++) CHECK(!risen[i] || risen[i]->index == i);
}

static void allocation_alone_runs_finalizers(void) {
  drop(GC_register_finalizer, count, 1, 0);
  for (int i = 0; i < 2000000; i++) GC_reachable_here(GC_malloc(16));
  CHECK(finalized >= MOST);
}

static int notified;
static void notify(void) { notified++; }

static void on_demand(void) {
  GC_set_finalize_on_demand(1);
  GC_set_finalizer_notifier(notify);
  CHECK(GC_get_finalize_on_demand() && GC_get_finalizer_notifier() == notify);
  CHECK(!GC_should_invoke_finalizers());
  drop(GC_register_finalizer, count, 1, 0);
  GC_gcollect();
  GC_reachable_here(GC_MALLOC(100000));
  CHECK(finalized == 0 && notified == 1 && GC_should_invoke_finalizers());
  int ran = GC_invoke_finalizers();
  CHECK(ran == finalized && ran >= MOST && !GC_should_invoke_finalizers());
}

static void expect_cleared(void *object, void *data) {
  CHECK(!watchers[((node *)object)->index] && !((node *)object)->next);
  count(object, data);
}

/* Each object points at itself, by a link that disappears and so breaks the cycle. */
static void links_go_before_finalizers(void) {
  for (int i = 0; i < MANY; i++) {
    node *n = watched(i, GC_NEW(node));
    *n = (node){n, i, 0};
    CHECK(GC_register_disappearing_link((void **)&n->next) == GC_SUCCESS);
    GC_REGISTER_FINALIZER(n, expect_cleared, NULL, NULL, NULL);
  }
  GC_gcollect();
  CHECK(finalized >= MOST);
}

static void links_are_replaced_moved_and_removed(void) {
  static void *others[MANY], *spare = &spare;
  void *kept = GC_MALLOC(8);
  CHECK(GC_general_register_disappearing_link(&spare, kept) == GC_SUCCESS);
  for (int i = 0; i < MANY; i++) {
    void *object = GC_MALLOC(8);
    watched(i, kept);
    others[i] = &spare;
    CHECK(GC_general_register_disappearing_link(&watchers[i], object) == GC_DUPLICATE);
    CHECK(GC_move_disappearing_link(&watchers[i], &spare) == GC_DUPLICATE);
    CHECK(GC_move_disappearing_link(&watchers[i], &watchers[i]) == GC_SUCCESS);
    CHECK(GC_move_disappearing_link(&watchers[i], &others[i]) == GC_SUCCESS);
    CHECK(GC_move_disappearing_link(&watchers[i], &others[i]) == GC_NOT_FOUND);
    CHECK(GC_unregister_disappearing_link(&watchers[i]) == 0);
    if (i % 2) CHECK(GC_unregister_disappearing_link(&others[i]) == 1);
    GC_reachable_here(object);
  }
  CHECK(dead_after_collecting() == 0);
  int cleared[2] = {0};
  for (int i = 0; i < MANY; i++) cleared[i % 2] += !others[i];
  CHECK(cleared[0] >= MOST / 2 && cleared[1] == 0 && spare);
  GC_reachable_here(kept);
}

/* Memory that neither collector scans by itself. */
static void **table;

NOINLINE static void fill_table(void) {
  GC_disable();
  table = GC_MALLOC_ATOMIC_UNCOLLECTABLE(MANY * sizeof *table);
  for (int i = 0; i < MANY; i++) table[i] = watched(i, GC_MALLOC(16));
}

static void ranges_merge_and_go(void) {
  fill_table();
  GC_add_roots(table, table + 10);
  GC_add_roots(table, table + 50);
  GC_add_roots(table, table + 20);
  GC_add_roots(table + 40, table + MANY);
  GC_enable();
  GC_remove_roots(table + 1, table + MANY - 1);
  CHECK(dead_after_collecting() == 0);
  GC_remove_roots(table, table + MANY);
  CHECK(dead_after_collecting() >= MOST);
}

static GC_push_other_roots_proc earlier;
static int starts, pushes;

static void start(void) { starts++; }

static void push_table(void) {
  CHECK(++pushes <= starts);
  earlier();
  GC_push_all_eager(table, table + MANY / 2);
  GC_push_all(table + MANY / 2, table + MANY);
}

static void pushed_roots(void) {
  fill_table();
  earlier = GC_get_push_other_roots();
  GC_set_start_callback(start);
  GC_set_push_other_roots(push_table);
  CHECK(GC_get_start_callback() == start && GC_get_push_other_roots() == push_table);
  GC_enable();
  CHECK(dead_after_collecting() == 0 && pushes > 0);
  GC_set_push_other_roots(earlier);
  CHECK(dead_after_collecting() >= MOST);
}

static void reachable_here_keeps_a_local(void) {
  void *object = watched(0, GC_MALLOC(8));
  GC_gcollect();
  CHECK(watchers[0]);
  GC_reachable_here(object);
}

CASES(CASE(a_chain_is_finalized_from_its_head), LARGE_CASE(one_link_in_each_collection),
      CASE(cycles), CASE(the_last_registration_counts),
      CASE(a_finalizer_may_allocate_and_resurrect), LARGE_CASE(allocation_alone_runs_finalizers),
      LARGE_CASE(on_demand), CASE(links_go_before_finalizers),
      CASE(links_are_replaced_moved_and_removed), CASE(ranges_merge_and_go), CASE(pushed_roots),
      CASE(reachable_here_keeps_a_local))

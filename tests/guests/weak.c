/* Weak references, ephemerons, links and finalizers. */
#include "cases.h"

static void *volatile key, *volatile owner;
static cowrt_weak weak, ephemeron, owned, watch;
static void **link;

static void make_references(void) {
  key = cowrt_alloc(40), owner = cowrt_alloc(56), link = cowrt_alloc_noscan(8);
  weak = cowrt_weak_new(key);
  ephemeron = cowrt_ephemeron_new(NULL, key, NULL);
  void **value = new_filled(7, 72);
  cowrt_write(&value[17], key);
  cowrt_weak_set_value(ephemeron, value);
  void *part = cowrt_alloc(88);
  owned = cowrt_ephemeron_new(owner, key, part), watch = cowrt_weak_new(part);
  link[0] = link[1] = key;
  cowrt_link_add(&link[0], key), cowrt_link_add(&link[1], key);
  CHECK(cowrt_link_remove(&link[1]) && !cowrt_link_remove(&link[1]));
}

static void check_all_there(void) {
  CHECK(cowrt_weak_get(weak) == key && link[0] == key);
  CHECK(all_bytes_are(cowrt_weak_value(ephemeron), 7, 64));
  CHECK(cowrt_weak_get(watch) && cowrt_weak_value(owned) == cowrt_weak_get(watch));
}

static void references_follow_their_keys(void) {
  in_goroutine(make_references);
  trample(72);
  in_goroutine(check_all_there);
  owner = NULL, cowrt_collect();
  CHECK(!cowrt_weak_get(watch));
  key = NULL, cowrt_collect();
  CHECK(!cowrt_weak_get(weak) && !cowrt_weak_value(ephemeron) && !link[0] && link[1]);
  cowrt_weak_free(weak);
}

static volatile int finalized;

static void count(UNUSED void *object, UNUSED void *data) { finalized++; }

static void resurrect(void *object, void *data) {
  CHECK(!cowrt_weak_get(weak));
  cowrt_sleep(MILLISECOND);
  trample(48);
  CHECK(all_bytes_are(object, 1, 48) && all_bytes_are(data, 2, 48));
  key = object, finalized++;
}

static void drop_finalizable(void) {
  void *object = new_filled(1, 48), *spared = cowrt_alloc(48);
  weak = cowrt_weak_new(object);
  cowrt_finalizer_set(object, resurrect, new_filled(2, 48));
  cowrt_finalizer_set(spared, count, NULL);
  CHECK(cowrt_finalizer_remove(spared) && !cowrt_finalizer_remove(spared));
}

static void finalizers_allocate_block_and_resurrect(void) {
  in_goroutine(drop_finalizable);
  cowrt_collect();
  while (!key) cowrt_sleep(MILLISECOND);
  trample(48);
  CHECK(all_bytes_are(key, 1, 48));
  key = NULL, cowrt_collect(), settle();
  CHECK_EQ(finalized, 1);
}

static void drop_wrappers(void) {
  for (int i = 0; i < 1000; i++) cowrt_finalizer_set(cowrt_alloc_noscan(8), count, NULL);
}

static void idle_time_finds_dropped_handles(void) {
  for (int round = 0; round < 100; round++) in_goroutine(drop_wrappers), cowrt_sleep(MILLISECOND);
  for (int i = 0; i < 200 && finalized < 100000; i++) cowrt_sleep(10 * MILLISECOND);
  CHECK_EQ(finalized, 100000);
}

static void set_again(void *object, UNUSED void *data) { cowrt_finalizer_set(object, set_again, NULL); }

/* Nothing here polls, so only the allocation itself can let the finalizers run. */
COWRT_NOSPLIT static void memory_is_not_out_while_finalizers_hold_it(void) {
  cowrt_set_hard_limit(8 * MIB);
  cowrt_finalizer_set(cowrt_alloc(8), set_again, NULL);
  for (int i = 0; i < 100; i++) cowrt_finalizer_set(cowrt_alloc_noscan(MIB), count, NULL);
  CHECK_THAT(finalized, >, 90);
  CHECK(!cowrt_try_alloc(8 * MIB));

  cowrt_preempt_disable();
  int before = finalized;
  for (void *block; (block = cowrt_try_alloc_noscan(MIB));) cowrt_finalizer_set(block, count, NULL);
  CHECK_EQ(finalized, before);
  cowrt_preempt_enable();
}

CASES(CASE(references_follow_their_keys), LARGE_CASE(memory_is_not_out_while_finalizers_hold_it),
      CASE(finalizers_allocate_block_and_resurrect),
      LARGE_CASE(idle_time_finds_dropped_handles))

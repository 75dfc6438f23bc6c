/* Locks and their kin. Each goroutine is started and settled in turn, so the order is known. */
#include "events.h"

static cowrt_mutex mutex;
static cowrt_rwlock rwlock;
static cowrt_wait_group group;
static cowrt_semaphore semaphore, leave;
static cowrt_once once;
static cowrt_cond cond;

static void start_each(void (*body)(void *), const char *names) {
  for (; *names; names++) cowrt_go(body, WORD(*names)), settle();
}

static void locks(void *name) { cowrt_mutex_lock(&mutex), noted(name), cowrt_mutex_unlock(&mutex); }

static void a_mutex_is_retaken_only_so_often(void) {
  CHECK(cowrt_mutex_try_lock(&mutex));
  start_each(locks, "abc");
  cowrt_preempt_disable();
  int retakes = 0;
  while (cowrt_mutex_unlock(&mutex), cowrt_mutex_try_lock(&mutex)) CHECK_THAT(++retakes, <=, 256);
  CHECK_EQ(retakes, 256);
  locks(WORD('m'));
  cowrt_preempt_enable();
  CHECK_EVENTS("abcm");
}

static void a_waiter_that_finds_it_retaken_is_next(void) {
  CHECK(cowrt_mutex_try_lock(&mutex));
  start_each(locks, "ab");
  cowrt_preempt_disable();
  cowrt_mutex_unlock(&mutex);
  CHECK(cowrt_mutex_try_lock(&mutex));
  settle(), cowrt_mutex_unlock(&mutex);
  locks(WORD('m'));
  cowrt_preempt_enable();
  CHECK_EVENTS("abm");
}

static volatile int counter;

static void counts(void *lock) {
  for (int i = 0; i < 20; i++) {
    cowrt_mutex_lock(lock);
    int seen = counter;
    cowrt_yield();
    counter = seen + 1;
    cowrt_mutex_unlock(lock);
  }
  cowrt_wait_group_add(&group, -1);
}

static void a_mutex_in_the_heap_excludes(void) {
  void *lock = cowrt_alloc_noscan(sizeof(cowrt_mutex));
  cowrt_wait_group_wait(&group);
  cowrt_wait_group_add(&group, 10);
  for (int i = 0; i < 10; i++) cowrt_go(counts, lock);
  cowrt_wait_group_wait(&group);
  CHECK_EQ(counter, 200);
}

/* Capitals write. Each holds the lock until it is told to leave. */
static void reads_or_writes(void *name) {
  bool writes = (intptr_t)name < 'a';
  (writes ? cowrt_rwlock_write_lock : cowrt_rwlock_read_lock)(&rwlock);
  note(writes ? 'W' : 'r');
  cowrt_semaphore_acquire(&leave, 1);
  (writes ? cowrt_rwlock_write_unlock : cowrt_rwlock_read_unlock)(&rwlock);
}

static void readers_share_and_writers_do_not_starve(void) {
  start_each(reads_or_writes, "abCdeFg");
  CHECK(!cowrt_rwlock_try_read_lock(&rwlock) && !cowrt_rwlock_try_write_lock(&rwlock));
  for (int i = 0; i < 7; i++) note('.'), cowrt_semaphore_release(&leave, 1), settle();
  CHECK_EVENTS("rr..W.rr..W.r.");
  CHECK(cowrt_rwlock_try_write_lock(&rwlock));
}

static void acquires(void *digit) {
  cowrt_semaphore_acquire(&semaphore, (intptr_t)digit - '0'), noted(digit);
}

static void a_large_request_is_not_overtaken(void) {
  start_each(acquires, "312");
  for (int i = 0; i < 7; i++) {
    note('.'), cowrt_semaphore_release(&semaphore, 1), settle();
    CHECK_EQ(cowrt_semaphore_try_acquire(&semaphore, 1), i == 6);
  }
  CHECK_EVENTS("...3.1..2.");
}

static void wants_it_done(UNUSED void *unused) {
  if (cowrt_once_begin(&once)) cowrt_semaphore_acquire(&leave, 1), note('w'), cowrt_once_end(&once);
  note('d');
}

static void others_wait_for_a_once(void) {
  start_each(wants_it_done, "abc");
  note('.'), cowrt_semaphore_release(&leave, 1), settle();
  wants_it_done(NULL);
  CHECK_EVENTS(".wdddd");
}

static void awaits(void *name) {
  cowrt_mutex_lock(&mutex), cowrt_cond_wait(&cond, &mutex);
  noted(name), cowrt_mutex_unlock(&mutex);
}

static void a_signal_wakes_the_first_and_is_not_kept(void) {
  cowrt_cond_signal(&cond);
  start_each(awaits, "abcd");
  cowrt_mutex_lock(&mutex);
  cowrt_cond_signal(&cond), settle(), note('.');
  cowrt_mutex_unlock(&mutex), settle(), note('.');
  cowrt_cond_broadcast(&cond), settle();
  CHECK_EVENTS(".a.bcd");
}

static void recovers(UNUSED void *unused) {
  cowrt_recovered panic;
  note(cowrt_recover(&panic) ? panic.message[0] : 0);
}

static void goes_below_zero(UNUSED void *unused) {
  cowrt_defer(recovers, NULL), cowrt_wait_group_add(&group, -1), note('!');
}

static void a_negative_counter_panics(void) {
  cowrt_scope(goes_below_zero, NULL);
  cowrt_wait_group_wait(&group);
  CHECK_EVENTS("n");
}

CASES(CASE(a_mutex_is_retaken_only_so_often), CASE(a_waiter_that_finds_it_retaken_is_next),
      CASE(a_mutex_in_the_heap_excludes),
      CASE(readers_share_and_writers_do_not_starve), CASE(a_large_request_is_not_overtaken),
      CASE(others_wait_for_a_once), CASE(a_signal_wakes_the_first_and_is_not_kept),
      CASE(a_negative_counter_panics))

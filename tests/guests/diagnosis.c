/* Cases whose reports the test reads. */
#include "events.h"

static volatile int sink;
static cowrt_mutex mutex;
static cowrt_chan *volatile reachable;

NOINLINE static void receives(void *chan) { cowrt_chan_recv(chan, NULL), sink++; }
NOINLINE static void locks(void *lock) { cowrt_mutex_lock(lock), sink++; }
NOINLINE static void joins(void *id) { cowrt_join(*(cowrt_goroutine *)id), sink++; }
NOINLINE static void sleeps(UNUSED void *unused) { cowrt_sleep(INT64_MAX), sink++; }

NOINLINE static void selects(void *chan) {
  cowrt_select(&(cowrt_case){chan, NULL, false}, 1, COWRT_FOREVER, NULL), sink++;
}

static void deadlock(void) {
  static cowrt_goroutine self;
  self = cowrt_current();
  for (int i = 0; i < 100; i++) cowrt_go(receives, cowrt_chan_new(0, 0));
  cowrt_mutex_lock(&mutex);
  cowrt_go(locks, &mutex), cowrt_go(locks, &mutex), cowrt_go(joins, &self);
  selects(NULL);
}

NOINLINE static void dump(void) {
  cowrt_go(sleeps, NULL), cowrt_coro_new(sleeps, NULL), settle();
  cowrt_dump_goroutines(), sink++;
}

/* Holds the only other reference to its second channel. */
NOINLINE static void holds_another(void *first) {
  cowrt_chan *second = cowrt_chan_new(0, 0);
  cowrt_go(receives, second);
  cowrt_chan_recv(first, NULL);
  cowrt_chan_close(second), sink++;
}

static void starts_waiters(void) {
  void **block = malloc(sizeof *block), *pinned = cowrt_chan_new(0, 0);
  cowrt_pin(pinned), cowrt_go(receives, pinned);
  cowrt_go(selects, *(void *volatile *)block = cowrt_chan_new(0, 0));
  cowrt_go(holds_another, reachable = cowrt_chan_new(0, 0));
  cowrt_go(sleeps, NULL), cowrt_go(locks, &mutex);
}

static void starts_leaks(void) {
  cowrt_mutex *lock = cowrt_alloc(sizeof *lock);
  cowrt_mutex_lock(lock), cowrt_go(locks, lock);
  cowrt_go(selects, cowrt_chan_new(0, 0)), cowrt_go(receives, NULL);
  reachable = NULL;
}

static void leaks(void) {
  cowrt_mutex_lock(&mutex);
  in_goroutine(starts_waiters), settle();
  CHECK_EQ(cowrt_report_leaks(), 0);
  in_goroutine(starts_leaks), settle();
  CHECK_EQ(cowrt_report_leaks(), 5);
}

static void unlock_of_a_free_mutex(void) { cowrt_mutex_unlock(&mutex); }
static void switch_to_a_goroutine(void) { cowrt_coro_switch(cowrt_spawn(sleeps, NULL)); }
static void defer_without_a_scope(void) { cowrt_defer(sleeps, NULL); }
static void enable_without_a_disable(void) { cowrt_preempt_enable(); }

static void draws(void) {
  cowrt_case cases[] = {{cowrt_chan_new(0, 64), "", true}, {cowrt_chan_new(0, 64), "", true}};
  for (int i = 0; i < 64; i++) putchar('0' + cowrt_select(cases, 2, 0, NULL));
}

CASES(CASE(deadlock), CASE(dump), CASE(leaks), CASE(unlock_of_a_free_mutex),
      CASE(switch_to_a_goroutine), CASE(defer_without_a_scope), CASE(enable_without_a_disable),
      CASE(draws))

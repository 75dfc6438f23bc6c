/* A program that a seed generates, for a host that cancels it at any point. Run to its end, it releases all that it takes. */
#include <cowrt.h>
#include <gc.h>
#include <pthread.h>

enum { LOCKS = 4, STEPS = 14 };

static cowrt_mutex mutexes[LOCKS], batons[STEPS], guard;
static cowrt_rwlock rwlocks[LOCKS];
static pthread_mutex_t posix[LOCKS];
static cowrt_cond changed;
static cowrt_once once;
static int open_calls, finalized;
static volatile int is_over;

typedef struct {
  uint32_t random;
  int steps, depth;
} program;

static uint32_t draw(program *p, uint32_t count) { return (p->random = p->random * 1664525 + 1013904223) / 256 % count; }

static void run(void *);

static void closes(void *unused) { (void)unused, cowrt_sleep(1000), open_calls--; }

static void with_a_scope(void *p) {
  cowrt_preempt_disable();
  open_calls++, cowrt_defer(closes, NULL);
  cowrt_preempt_enable();
  run(p);
}

static void slow(void *object, void *data) { (void)object, (void)data, cowrt_sleep(1000), finalized++; }
static void quick(void *object, void *data) { (void)object, (void)data, finalized++; }

__attribute__((noinline)) static void drop(GC_finalization_proc finalizer, int count) {
  while (count--) GC_register_finalizer(GC_malloc(16), finalizer, NULL, NULL, NULL);
}

/* Locks are taken in the order of their depth, so nothing deadlocks. */
static void step(program *p) {
  int lock = p->depth, writes = draw(p, 2), kind = draw(p, 12);
  cowrt_deferred record;
  if (lock == LOCKS) kind = 6 + kind % 3;
  p->depth++;
  switch (kind) {
  case 0:
  case 1: cowrt_mutex_lock(mutexes + lock), run(p), cowrt_mutex_unlock(mutexes + lock); break;
  case 2:
    (writes ? cowrt_rwlock_write_lock : cowrt_rwlock_read_lock)(rwlocks + lock), run(p);
    (writes ? cowrt_rwlock_write_unlock : cowrt_rwlock_read_unlock)(rwlocks + lock);
    break;
  case 3: pthread_mutex_lock(posix + lock), run(p), pthread_mutex_unlock(posix + lock); break;
  case 4: cowrt_scope(with_a_scope, p); break;
  case 5:
    cowrt_preempt_disable();
    open_calls++, cowrt_defer_push(&record, closes, NULL);
    cowrt_preempt_enable();
    run(p), cowrt_defer_pop(&record, closes);
    break;
  case 6: cowrt_sleep(1000 * draw(p, 9)); break;
  case 7: cowrt_mutex_unlock(batons + p->steps), cowrt_yield(); break; /* another call took it */
  case 8: cowrt_mutex_lock(&guard), cowrt_cond_wait(&changed, &guard), cowrt_mutex_unlock(&guard); break;
  case 9:
    if (lock == 0 && cowrt_once_begin(&once)) run(p), cowrt_once_end(&once);
    break;
  default: drop(slow, 2), GC_gcollect();
  }
  p->depth--;
}

static void run(void *state) {
  program *p = state;
  for (int count = p->depth ? 1 + draw(p, 3) : STEPS; count-- && p->steps;) p->steps--, step(p);
}

/* Competes for every lock. */
static void rival(void *unused) {
  (void)unused;
  for (int i = 0; !is_over; i = (i + 1) % LOCKS) {
    cowrt_cond_broadcast(&changed);
    if (cowrt_mutex_try_lock(mutexes + i)) cowrt_sleep(3000), cowrt_mutex_unlock(mutexes + i);
    if (cowrt_rwlock_try_write_lock(rwlocks + i)) cowrt_sleep(3000), cowrt_rwlock_write_unlock(rwlocks + i);
    cowrt_sleep(2000);
  }
}

COWRT_EXPORT("prepare") void prepare(void) {
  for (int i = 0; i < STEPS; i++) cowrt_mutex_try_lock(batons + i);
  is_over = 0, once = (cowrt_once){0};
  cowrt_go(rival, NULL);
}

COWRT_EXPORT("work") void work(uint32_t seed) {
  static program p;
  p = (program){seed * 2654435761u, STEPS, 0};
  run(&p);
}

COWRT_EXPORT("wait_for_alarm") void wait_for_alarm(void) {
  cowrt_alarm *alarm = cowrt_alarm_new_chan();
  cowrt_alarm_reset(alarm, INT64_MAX / 2, 0), cowrt_chan_recv(cowrt_alarm_chan(alarm), NULL);
}

COWRT_EXPORT("timers") int timers(void) { return cowrt_timer_count(); }

COWRT_EXPORT("finish") void finish(void) { is_over = 1; }

/* A bit for each kind of thing that is left behind. */
COWRT_EXPORT("leftovers") int leftovers(void) {
  int left = open_calls != 0;
  for (int i = 0; i < LOCKS; i++) {
    left |= cowrt_mutex_try_lock(mutexes + i) ? cowrt_mutex_unlock(mutexes + i), 0 : 2;
    left |= cowrt_rwlock_try_write_lock(rwlocks + i) ? cowrt_rwlock_write_unlock(rwlocks + i), 0 : 4;
    left |= pthread_mutex_trylock(posix + i) ? 8 : pthread_mutex_unlock(posix + i);
  }
  left |= cowrt_mutex_try_lock(&guard) ? cowrt_mutex_unlock(&guard), 0 : 16;
  if (cowrt_once_begin(&once)) cowrt_once_end(&once);
  finalized = 0, drop(quick, 8), GC_gcollect();
  return left | (finalized ? 0 : 32);
}

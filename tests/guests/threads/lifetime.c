/* How threads begin and end, and what each has of its own. */
#include "support.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <threads.h>

#ifdef __clang__
#pragma clang diagnostic ignored "-Watomic-alignment"
#endif

static _Thread_local long own = 7;
static _Thread_local _Alignas(256) char aligned[3];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_key_t key;
static sem_t semaphore;
static atomic_long count;

static void *use_own_variables(void *number) {
  CHECK_EQ(own + aligned[2], 7);
  CHECK_EQ((uintptr_t)aligned % 256, 0);
  for (int round = 0; round < 20; round++) {
    own += (intptr_t)number, aligned[2] = 1;
    CHECK_EQ(strtol("99999999999999999999999", NULL, 10) > 0 ? errno : 0, ERANGE);
    errno = (intptr_t)number;
    dawdle();
    CHECK_EQ(*(volatile int *)&errno, (intptr_t)number);
  }
  return (void *)(own - 7);
}

static void each_has_its_own_variables(void) {
  own = 100;
  CHECK_EQ(in_threads(use_own_variables), 20 * (0 + 1 + 2 + 3));
  CHECK_EQ(own, 100);
}

static void *write_through(void *pointer) {
  *(long *)pointer += own;
  return (void *)(intptr_t)(pointer != &own);
}

static void *lend_a_variable(void *unused UNUSED) {
  CHECK(finish(start(write_through, (intptr_t)&own)));
  return (void *)own;
}

static void a_variable_can_be_lent_to_another_thread(void) { CHECK_EQ(finish(start(lend_a_variable, 0)), 14); }

static void count_and_set_again(void *value) {
  count += 1;
  if ((intptr_t)value > 1) OK(pthread_setspecific(key, (char *)value - 1));
}

static void *set_a_value(void *number) {
  CHECK(pthread_getspecific(key) == NULL);
  OK(pthread_setspecific(key, number));
  dawdle();
  CHECK(pthread_getspecific(key) == number);
  if ((intptr_t)number == 2) pthread_exit(NULL);
  return NULL;
}

static void keys_have_destructors(void) {
  OK(pthread_key_create(&key, count_and_set_again));
  in_threads(set_a_value);
  CHECK_EQ(count, 0 + 1 + 2 + 3);
  pthread_key_t many[100];
  for (intptr_t i = 0; i < 100; i++) OK(pthread_key_create(&many[i], NULL) | pthread_setspecific(many[i], &many[i]));
  for (int i = 0; i < 100; i++) CHECK(pthread_getspecific(many[i]) == &many[i]);
  OK(pthread_key_delete(many[5]) | pthread_key_create(&many[5], NULL));
  CHECK(pthread_getspecific(many[5]) == NULL);
}

static void note(void *digit) { count = count * 10 + (intptr_t)digit; }

NOINLINE static void exit_from_below(void) {
  pthread_cleanup_push(note, (void *)2);
  pthread_cleanup_push(note, (void *)1);
  pthread_cleanup_pop(1);
  pthread_exit((void *)42);
  pthread_cleanup_pop(0);
}

static void *push_and_exit(void *unused) {
  OK(pthread_setspecific(key, (void *)4));
  pthread_cleanup_push(note, (void *)3);
  exit_from_below();
  pthread_cleanup_pop(0);
  return unused;
}

static void an_exit_calls_handlers_and_then_destructors(void) {
  OK(pthread_key_create(&key, note));
  CHECK_EQ(finish(start(push_and_exit, 0)), 42);
  CHECK_EQ(count, 1234);
}

static void *outlive_main(void *main_thread) {
  CHECK_EQ(finish(*(pthread_t *)main_thread), 5);
  puts("ok");
  return NULL;
}

static void the_program_outlives_a_main_that_exits(void) {
  static pthread_t self;
  self = pthread_self();
  start(outlive_main, (intptr_t)&self);
  pthread_exit((void *)5);
}

static void unlock_and_count(void *unused UNUSED) { count += pthread_mutex_unlock(&mutex) == 0; }

static void *block_for_ever(void *how) {
  OK(pthread_mutex_lock(&mutex));
  pthread_cleanup_push(unlock_and_count, NULL);
  for (;;) {
    if ((intptr_t)how == 0) pthread_cond_wait(&condition, &mutex);
    if ((intptr_t)how == 1) sem_wait(&semaphore);
    if ((intptr_t)how == 2) sleep(1000);
    if ((intptr_t)how == 3) pthread_testcancel();
  }
  pthread_cleanup_pop(0);
  return NULL;
}

static void a_thread_is_cancelled_at_each_kind_of_point(void) {
  OK(sem_init(&semaphore, 0, 0));
  for (int round = 0; round < 8; round++) {
    pthread_t thread = start(block_for_ever, round % 4);
    if (round >= 4) usleep(2000);
    OK(pthread_cancel(thread));
    CHECK_EQ(finish(thread), (intptr_t)PTHREAD_CANCELED);
    CHECK_EQ(count, round + 1);
  }
}

static void *put_off_cancelling(void *unused) {
  OK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL));
  count = 1;
  OK(sem_wait(&semaphore));
  count = 2;
  OK(pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL));
  pthread_testcancel();
  return unused;
}

static void cancelling_can_be_put_off(void) {
  OK(sem_init(&semaphore, 0, 0));
  pthread_t thread = start(put_off_cancelling, 0);
  while (!count) sched_yield();
  OK(pthread_cancel(thread));
  usleep(1000);
  CHECK_EQ(pthread_tryjoin_np(thread, NULL), EBUSY);
  OK(sem_post(&semaphore));
  CHECK_EQ(finish(thread), (intptr_t)PTHREAD_CANCELED);
  CHECK_EQ(count, 2);
}

typedef struct { long long low, high; } pair;
typedef struct { int words[5]; } record;
static _Atomic pair wide;
static _Atomic record large;
static _Atomic unsigned char byte;
static _Atomic long long sum;

static void *update_atomically(void *number) {
  for (int round = 0; round < 100; round++) {
    byte += 3, sum -= 1LL << 33, count ^= 1 << (intptr_t)number;
    pair old = wide;
    do dawdle();
    while (!atomic_compare_exchange_weak(&wide, &old, ((pair){old.low + 1, old.high - 1})));
    record before = large, after;
    do after = before, after.words[4]++;
    while (!atomic_compare_exchange_strong(&large, &before, after));
  }
  return NULL;
}

static void atomics_of_every_size_lose_no_update(void) {
  in_threads(update_atomically);
  CHECK_EQ(byte, 3 * 400 % 256);
  CHECK_EQ(sum, -400 * (1LL << 33));
  CHECK_EQ(count, 0);
  pair halves = wide;
  CHECK_EQ(halves.low - halves.high, 800);
  record last = atomic_exchange(&large, ((record){{0}}));
  CHECK_EQ(last.words[4], 400);
}

static mtx_t c11_mutex;
static cnd_t c11_condition;
static tss_t c11_key;

static void count_one(void) { count += 1; }
static void count_ten(void *unused UNUSED) { count += 10; }

static int c11_worker(void *number) {
  static once_flag once = ONCE_FLAG_INIT;
  call_once(&once, count_one);
  CHECK_EQ(tss_set(c11_key, number), thrd_success);
  CHECK_EQ(mtx_lock(&c11_mutex), thrd_success);
  CHECK_EQ(cnd_signal(&c11_condition) | mtx_unlock(&c11_mutex), thrd_success);
  OK(thrd_sleep(&(struct timespec){.tv_nsec = 1000}, NULL));
  thrd_exit(-(int)(intptr_t)tss_get(c11_key));
}

static void c11_has_the_same(void) {
  thrd_t one, other;
  int result;
  OK(mtx_init(&c11_mutex, mtx_timed | mtx_recursive) | cnd_init(&c11_condition));
  OK(tss_create(&c11_key, count_ten) | mtx_lock(&c11_mutex));
  struct timespec soon = from_now(CLOCK_REALTIME, 1);
  CHECK_EQ(cnd_timedwait(&c11_condition, &c11_mutex, &soon), thrd_timedout);
  OK(thrd_create(&one, c11_worker, (void *)1) | thrd_create(&other, c11_worker, (void *)2));
  OK(cnd_wait(&c11_condition, &c11_mutex) | mtx_trylock(&c11_mutex));
  OK(mtx_unlock(&c11_mutex) | mtx_unlock(&c11_mutex));
  CHECK(!thrd_equal(one, thrd_current()));
  OK(thrd_join(one, NULL) | thrd_join(other, &result));
  CHECK_EQ(result, -2);
  CHECK_EQ(count, 21);
}

static void *post(void *unused) {
  own++;
  OK(pthread_setspecific(key, &key) | sem_post(&semaphore));
  return unused;
}

static void *await_release(void *unused) {
  OK(sem_wait(&semaphore));
  return unused;
}

static void ten_thousand_live_at_once(void) {
  static pthread_t all[10000];
  OK(sem_init(&semaphore, 0, 0));
  for (int i = 0; i < 10000; i++) all[i] = start(await_release, i);
  for (int i = 0; i < 10000; i++) OK(sem_post(&semaphore));
  for (int i = 0; i < 10000; i++) CHECK_EQ(finish(all[i]), i);
}

static void ended_threads_leave_nothing(void) {
  OK(sem_init(&semaphore, 0, 0) | pthread_key_create(&key, count_ten));
  for (int i = 0; i < 50000; i++) {
    pthread_t thread = start(post, 0);
    if (i % 3 == 0) OK(pthread_detach(thread));
    OK(sem_wait(&semaphore));
    if (i % 3 == 1) OK(pthread_detach(thread));
    if (i % 3 == 2) finish(thread);
  }
#ifdef __wasm__
  CHECK(__builtin_wasm_memory_size(0) < (12 << 20) / 65536);
#endif
}

static void *write_for_ever(UNUSED void *unused) {
  while (write(STDERR_FILENO, "", 0) == 0) {}
  return NULL;
}

static void a_write_is_a_cancellation_point(void) {
  pthread_t writer = start(write_for_ever, 0);
  OK(pthread_cancel(writer));
  CHECK_EQ(finish(writer), (intptr_t)PTHREAD_CANCELED);
}

CASES(CASE(a_write_is_a_cancellation_point),
      CASE(each_has_its_own_variables), CASE(a_variable_can_be_lent_to_another_thread),
      CASE(keys_have_destructors), CASE(an_exit_calls_handlers_and_then_destructors),
      CASE(the_program_outlives_a_main_that_exits), CASE(a_thread_is_cancelled_at_each_kind_of_point),
      CASE(cancelling_can_be_put_off), CASE(atomics_of_every_size_lose_no_update), CASE(c11_has_the_same),
      LARGE_CASE(ten_thousand_live_at_once), LARGE_CASE(ended_threads_leave_nothing))

/* POSIX's locks, under contention and with deadlines. */
#include "support.h"

#include <semaphore.h>

enum { ROUNDS = 25, FOR_EVER = 3600 * 1000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spin;
static pthread_barrier_t barrier;
static sem_t semaphore;
static volatile long total, flag;

static void add_slowly(void) {
  long before = total;
  dawdle();
  total = before + 1;
}

#define EXCLUDES(name, prepare, lock, unlock)         \
  static void *name##_worker(void *unused) {          \
    for (int round = 0; round < ROUNDS; round++) {    \
      OK(lock);                                       \
      add_slowly();                                   \
      OK(unlock);                                     \
    }                                                 \
    return unused;                                    \
  }                                                   \
  static void name(void) {                            \
    OK(prepare);                                      \
    in_threads(name##_worker);                        \
    CHECK_EQ(total, THREADS * ROUNDS);                \
  }

static int make_mutex(int kind) {
  pthread_mutexattr_t attributes;
  int found;
  OK(pthread_mutexattr_init(&attributes));
  OK(pthread_mutexattr_settype(&attributes, kind));
  OK(pthread_mutexattr_gettype(&attributes, &found));
  CHECK_EQ(found, kind);
  return pthread_mutex_init(&mutex, &attributes);
}

EXCLUDES(a_mutex_excludes, 0, pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex))
EXCLUDES(a_recursive_mutex_excludes, make_mutex(PTHREAD_MUTEX_RECURSIVE),
         pthread_mutex_lock(&mutex) | pthread_mutex_lock(&mutex),
         pthread_mutex_unlock(&mutex) | pthread_mutex_unlock(&mutex))
EXCLUDES(a_write_lock_excludes, 0, pthread_rwlock_wrlock(&rwlock), pthread_rwlock_unlock(&rwlock))
EXCLUDES(a_spin_lock_excludes, pthread_spin_init(&spin, 0), pthread_spin_lock(&spin),
         pthread_spin_unlock(&spin))
EXCLUDES(a_semaphore_excludes, sem_init(&semaphore, 0, 1), sem_wait(&semaphore), sem_post(&semaphore))
EXCLUDES(a_file_lock_excludes, 0, (flockfile(stdout), sched_yield()), (funlockfile(stdout), 0))

static void *unlock_it(void *unused UNUSED) { return (void *)(intptr_t)pthread_mutex_unlock(&mutex); }
static void *try_it(void *unused UNUSED) { return (void *)(intptr_t)pthread_mutex_trylock(&mutex); }

static void a_mutex_knows_its_owner(void) {
  OK(make_mutex(PTHREAD_MUTEX_ERRORCHECK));
  CHECK_EQ(pthread_mutex_unlock(&mutex), EPERM);
  OK(pthread_mutex_lock(&mutex));
  CHECK_EQ(pthread_mutex_lock(&mutex), EDEADLK);
  CHECK_EQ(pthread_mutex_trylock(&mutex), EBUSY);
  CHECK_EQ(finish(start(unlock_it, 0)), EPERM);
  CHECK_EQ(finish(start(try_it, 0)), EBUSY);
  OK(pthread_mutex_unlock(&mutex));
  OK(pthread_mutex_destroy(&mutex));
}

static void *take_turns(void *number) {
  for (int round = 0; round < ROUNDS; round++) {
    OK(pthread_mutex_lock(&mutex));
    while (total % THREADS != (intptr_t)number) OK(pthread_cond_wait(&condition, &mutex));
    add_slowly();
    OK(pthread_cond_broadcast(&condition));
    OK(pthread_mutex_unlock(&mutex));
  }
  return NULL;
}

static void a_condition_passes_the_turn(void) {
  in_threads(take_turns);
  CHECK_EQ(total, THREADS * ROUNDS);
}

static void *wait_for_each_lock(void *milliseconds) {
  int wanted = (intptr_t)milliseconds == FOR_EVER ? 0 : ETIMEDOUT;
  struct timespec time = from_now(CLOCK_REALTIME, (intptr_t)milliseconds);
  CHECK_EQ(pthread_mutex_timedlock(&mutex, &time), wanted);
  CHECK_EQ(has_passed(CLOCK_REALTIME, time), wanted != 0);
  CHECK_EQ(pthread_rwlock_timedrdlock(&rwlock, &time), wanted);
  CHECK_EQ(sem_timedwait(&semaphore, &time) ? errno : 0, wanted);
  return NULL;
}

static void a_wait_ends_at_its_deadline_or_when_it_is_granted(void) {
  OK(sem_init(&semaphore, 0, 0) | pthread_mutex_lock(&mutex) | pthread_rwlock_wrlock(&rwlock));
  pthread_t patient = start(wait_for_each_lock, FOR_EVER);
  finish(start(wait_for_each_lock, 5));
  OK(pthread_mutex_unlock(&mutex));
  usleep(1000);
  OK(pthread_rwlock_unlock(&rwlock));
  usleep(1000);
  OK(sem_post(&semaphore));
  finish(patient);
  CHECK_EQ(sem_trywait(&semaphore) ? errno : 0, EAGAIN);
}

static void a_condition_waits_on_its_own_clock(void) {
  pthread_condattr_t attributes;
  OK(pthread_condattr_init(&attributes) | pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC));
  OK(pthread_cond_init(&condition, &attributes) | make_mutex(PTHREAD_MUTEX_ERRORCHECK));
  struct timespec time = from_now(CLOCK_MONOTONIC, 5), wrong = {0, 1000000000};
  OK(pthread_mutex_lock(&mutex));
  CHECK_EQ(pthread_cond_timedwait(&condition, &mutex, &time), ETIMEDOUT);
  CHECK(has_passed(CLOCK_MONOTONIC, time));
  CHECK_EQ(pthread_cond_timedwait(&condition, &mutex, &wrong), EINVAL);
  OK(pthread_mutex_unlock(&mutex));
}

static void *wait_briefly(void *unused UNUSED) {
  OK(pthread_mutex_lock(&mutex));
  struct timespec time = from_now(CLOCK_REALTIME, 2);
  flag = 1;
  int error = pthread_cond_timedwait(&condition, &mutex, &time);
  CHECK(error == 0 || error == ETIMEDOUT);
  return (void *)(intptr_t)pthread_mutex_unlock(&mutex);
}

static void a_deadline_may_pass_after_the_signal(void) {
  pthread_t waiter = start(wait_briefly, 0);
  while (!flag) sched_yield();
  OK(pthread_mutex_lock(&mutex) | pthread_cond_signal(&condition) | pthread_mutex_unlock(&mutex));
  for (struct timespec time = from_now(CLOCK_MONOTONIC, 4); !has_passed(CLOCK_MONOTONIC, time);) {}
  OK(finish(waiter));
}

static void *write_once(void *unused) {
  flag = 1;
  OK(pthread_rwlock_wrlock(&rwlock));
  total = total + 1;
  OK(pthread_rwlock_unlock(&rwlock));
  return unused;
}

static void a_reader_reads_again_while_a_writer_waits(void) {
  OK(pthread_rwlock_rdlock(&rwlock));
  pthread_t writer = start(write_once, 0);
  while (!flag) usleep(1000);
  OK(pthread_rwlock_rdlock(&rwlock));
  CHECK_EQ(pthread_rwlock_trywrlock(&rwlock), EBUSY);
  CHECK_EQ(total, 0);
  OK(pthread_rwlock_unlock(&rwlock) | pthread_rwlock_unlock(&rwlock));
  finish(writer);
  CHECK_EQ(total, 1);
}

static void *keep_in_step(void *number) {
  static volatile int reached[THREADS];
  intptr_t serial = 0;
  for (int round = 1; round <= ROUNDS; round++) {
    reached[(intptr_t)number] = round;
    serial += pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
    for (int other = 0; other < THREADS; other++) CHECK(reached[other] >= round);
  }
  return (void *)serial;
}

static void a_barrier_holds_each_round(void) {
  OK(pthread_barrier_init(&barrier, NULL, THREADS));
  CHECK_EQ(in_threads(keep_in_step), ROUNDS);
  OK(pthread_barrier_destroy(&barrier));
}

static void add_and_sleep(void) {
  usleep(1000);
  add_slowly();
  if (total == 1) pthread_exit(NULL);
}

static void *add_once(void *unused UNUSED) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  OK(pthread_once(&once, add_and_sleep));
  return (void *)total;
}

static void a_once_is_waited_for_and_begun_again_after_an_exit(void) {
  CHECK_EQ(in_threads(add_once), 2 * (THREADS - 1));
}

CASES(CASE(a_mutex_excludes), CASE(a_recursive_mutex_excludes), CASE(a_write_lock_excludes),
      CASE(a_spin_lock_excludes), CASE(a_semaphore_excludes), CASE(a_file_lock_excludes),
      CASE(a_mutex_knows_its_owner), CASE(a_condition_passes_the_turn),
      CASE(a_wait_ends_at_its_deadline_or_when_it_is_granted),
      CASE(a_condition_waits_on_its_own_clock), CASE(a_deadline_may_pass_after_the_signal),
      CASE(a_reader_reads_again_while_a_writer_waits), CASE(a_barrier_holds_each_round),
      CASE(a_once_is_waited_for_and_begun_again_after_an_exit))

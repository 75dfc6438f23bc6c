/* Threads beside goroutines, coroutines and the collector. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>

#include "../cases.h"

static _Thread_local int own = 1;
static _Thread_local void *volatile held;
static pthread_key_t key;
static pthread_mutex_t mutex;
static volatile int count;

static void count_one(void *unused UNUSED) { count = count + 1; }

static void use_own(void *number) {
  pthread_t self = pthread_self();
  CHECK_EQ(own, 1);
  own = (intptr_t)number;
  pthread_setspecific(key, number);
  CHECK_EQ(pthread_mutex_lock(&mutex), 0);
  cowrt_yield();
  CHECK_EQ(own, (intptr_t)pthread_getspecific(key));
  CHECK(pthread_equal(self, pthread_self()));
  CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
  if (own == 3) cowrt_exit();
}

static void make_mutex(int kind) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, kind);
  pthread_mutex_init(&mutex, &attributes);
}

static void a_goroutine_is_a_thread_of_its_own(void) {
  make_mutex(PTHREAD_MUTEX_ERRORCHECK);
  pthread_key_create(&key, count_one);
  own = 9;
  cowrt_goroutine one = cowrt_spawn(use_own, (void *)2), other = cowrt_spawn(use_own, (void *)3);
  cowrt_join(one), cowrt_join(other);
  CHECK_EQ(count, 2);
  CHECK_EQ(own, 9);
}

static cowrt_goroutine generator, resumer;

NOINLINE static void add_to_own(void) { own += 10; }

static void generate(void *unused UNUSED) {
  for (;;) {
    CHECK_EQ(pthread_mutex_lock(&mutex) | pthread_mutex_unlock(&mutex), 0);
    add_to_own();
    cowrt_coro_switch(resumer);
  }
}

static void *resume(void *unused UNUSED) {
  pthread_mutex_lock(&mutex);
  resumer = cowrt_current();
  cowrt_coro_switch(generator);
  pthread_mutex_unlock(&mutex);
  return (void *)(intptr_t)own;
}

static void a_coroutine_is_part_of_the_thread_that_runs_it(void) {
  pthread_t thread;
  void *result;
  make_mutex(PTHREAD_MUTEX_RECURSIVE);
  generator = cowrt_coro_new(generate, NULL);
  own = 5;
  CHECK_EQ((intptr_t)resume(NULL), 15);
  pthread_create(&thread, NULL, resume, NULL);
  pthread_join(thread, &result);
  CHECK_EQ((intptr_t)result, 11);
  CHECK_EQ((intptr_t)resume(NULL), 25);
  cowrt_coro_destroy(generator);
}

static void hold_objects(void) {
  held = new_filled(1, 48);
  pthread_setspecific(key, new_filled(2, 48));
}

static void *keep_objects(void *argument) {
  hold_objects();
  for (int i = 0; i < 3; i++) trample(48), cowrt_yield();
  CHECK(all_bytes_are(held, 1, 48) && all_bytes_are(pthread_getspecific(key), 2, 48));
  CHECK(all_bytes_are(argument, 3, 48));
  return new_filled(4, 48);
}

static pthread_t keeper;
static void start_keeper(void) { pthread_create(&keeper, NULL, keep_objects, new_filled(3, 48)); }

static void what_a_thread_has_is_a_root(void) {
  void *result;
  pthread_key_create(&key, NULL);
  in_goroutine(start_keeper);
  while (cowrt_goroutine_count() > 1) trample(48), cowrt_yield();
  trample(48);
  pthread_join(keeper, &result);
  CHECK(all_bytes_are(result, 4, 48));
}

static void hold_much(void) { held = cowrt_alloc(MIB), pthread_setspecific(key, cowrt_alloc(MIB)); }

static void and_is_none_once_it_has_ended(void) {
  pthread_key_create(&key, NULL);
  for (int i = 0; i < 4; i++) in_goroutine(hold_much);
  settle();
  CHECK_THAT(live_bytes_now(), <, MIB);
}

static _Atomic(void *) *slot;

static void publish(void) { atomic_exchange(slot, new_filled(5, 48)); }

static void an_atomic_store_has_a_barrier(void) {
  slot = cowrt_alloc(sizeof *slot);
  cowrt_collect();
  in_goroutine(publish);
  for (int i = 0; i < 300; i++) new_filled(0xEE, 48);
  CHECK(all_bytes_are(*slot, 5, 48));
}

static int word;

static void await_word(void *unused UNUSED) {
  CHECK_EQ(__builtin_wasm_memory_atomic_wait32(&word, 0, -1), 0);
  count = count + 1;
}

static void the_wait_and_notify_operators_work(void) {
  long long wide = 1LL << 40;
  CHECK_EQ(__builtin_wasm_memory_atomic_wait32(&word, 1, -1), 1);
  CHECK_EQ(__builtin_wasm_memory_atomic_wait64(&wide, 1LL << 40, MILLISECOND), 2);
  for (int i = 0; i < 3; i++) cowrt_go(await_word, NULL);
  settle();
  CHECK_EQ(__builtin_wasm_memory_atomic_notify(&word + 61, 5), 0);
  CHECK_EQ(__builtin_wasm_memory_atomic_notify(&word, 2), 2);
  settle();
  CHECK_EQ(count, 2);
  CHECK_EQ(__builtin_wasm_memory_atomic_notify(&word, 5), 1);
}

CASES(CASE(a_goroutine_is_a_thread_of_its_own), CASE(a_coroutine_is_part_of_the_thread_that_runs_it),
      CASE(what_a_thread_has_is_a_root), CASE(and_is_none_once_it_has_ended),
      CASE(an_atomic_store_has_a_barrier), CASE(the_wait_and_notify_operators_work))

/* The corners of the host protocol: every kind of wait under cancellation, and nested calls. */
#include <setjmp.h>
#include <unistd.h>

#include "embedding.h"

int IMPORT(fetch)(int key);
int IMPORT(reenter)(int argument);
double IMPORT(mixed)(int64_t a, float b);

static cowrt_chan *channel;
static cowrt_mutex mutex, other_mutex;
static cowrt_rwlock rwlock;
static cowrt_cond cond;
static cowrt_semaphore semaphore;
static cowrt_wait_group group;
static int cleanups, value;

__attribute__((constructor)) static void set_up(void) {
  channel = cowrt_chan_new(sizeof value, 0);
  cowrt_mutex_lock(&other_mutex);
  cowrt_wait_group_add(&group, 1);
}

int EXPORT(cleanups_made)(void) { return cleanups; }
int EXPORT(goroutines)(void) { return cowrt_goroutine_count(); }
int EXPORT(timers)(void) { return cowrt_timer_count(); }
int EXPORT(collections)(void) { return stats_now().collections; }
void EXPORT(collect)(void) { trample(sizeof(int)); }

/* ---- Cancellation ---- */

static void clean_up(void *unused UNUSED) {
  sleep_ms(1);
  cleanups++;
}

static void wait_in(void *kind) {
  cowrt_case cases[] = {{channel, &value, false}};
  cowrt_defer(clean_up, NULL);
  switch ((intptr_t)kind) {
    case 0: sleep_ms(INT32_MAX); break;
    case 1: cowrt_chan_recv(channel, &value); break;
    case 2: cowrt_chan_send(channel, &value); break;
    case 3: cowrt_select(cases, 1, INT64_MAX, NULL); break;
    case 4: cowrt_park(); break;
    case 5: cowrt_park_until(INT64_MAX); break;
    case 6: cowrt_mutex_lock(&other_mutex); break;
    case 7: cowrt_semaphore_acquire(&semaphore, 5); break;
    case 8: cowrt_wait_group_wait(&group); break;
    case 9: cowrt_chan_recv(NULL, NULL); break;
    case 10: cowrt_chan_recv(cowrt_events(), NULL); break;
    case 11: usleep(INT32_MAX); break;
    case 12: for (;;) cowrt_yield();
    default: for (volatile int i = 0;; i++) {}
  }
  CHECK(!"it went on");
}

void EXPORT(wait_guarded)(int kind) { cowrt_scope(wait_in, (void *)(intptr_t)kind); }

/* Whether a waiter is left on the channel. */
int EXPORT(channel_is_ready)(void) {
  cowrt_case receive = {channel, &value, false}, send = {channel, &value, true};
  return cowrt_select(&receive, 1, 0, NULL) == 0 || cowrt_select(&send, 1, 0, NULL) == 0;
}

void EXPORT(acquire)(int permits) { cowrt_semaphore_acquire(&semaphore, permits); }
void EXPORT(release)(int permits) { cowrt_semaphore_release(&semaphore, permits); }

void EXPORT(wait_for_signal)(void) {
  cowrt_mutex_lock(&mutex);
  cowrt_cond_wait(&cond, &mutex);
  cowrt_mutex_unlock(&mutex);
}

static void unlock(void *unused UNUSED) { cowrt_mutex_unlock(&mutex); }

static void signalled_with_defer(void *unused UNUSED) {
  cowrt_mutex_lock(&mutex);
  cowrt_defer(unlock, NULL);
  cowrt_cond_wait(&cond, &mutex);
}

void EXPORT(wait_for_signal_guarded)(void) { cowrt_scope(signalled_with_defer, NULL); }
void EXPORT(signal_one)(void) { cowrt_cond_signal(&cond); }

int EXPORT(is_unlocked)(void) {
  return cowrt_mutex_try_lock(&mutex) && (cowrt_mutex_unlock(&mutex), true);
}

void EXPORT(read_locked)(void) {
  cowrt_rwlock_read_lock(&rwlock);
  sleep_ms(1);
  cowrt_rwlock_read_unlock(&rwlock);
  cowrt_park();
}

void EXPORT(pause_collector)(void) {
  cowrt_collect_disable();
  sleep_ms(1);
  cowrt_collect_enable();
  cowrt_park();
}

static void work_on(void *own_group) {
  sleep_ms(5);
  cowrt_wait_group_add(own_group, -1);
}

/* Its worker writes to its stack. Gives whether it has learnt of a cancellation. */
int EXPORT(fan_out)(void) {
  cowrt_wait_group own_group = {0};
  cowrt_wait_group_add(&own_group, 1);
  cowrt_go(work_on, &own_group);
  cowrt_wait_group_wait(&own_group);
  return cowrt_cancelled();
}

/* ---- Imports ---- */

int (*volatile fetch_by_pointer)(int) = host_fetch;

int EXPORT(fetch_indirectly)(int key) {
  int *own = boxed(1000);
  int fetched = fetch_by_pointer(key);
  return fetched + *own;
}

double EXPORT(mix)(int64_t a, float b) { return host_mixed(a, b) + host_mixed(a + 1, b); }

/* ---- Nested calls ---- */

static int own_global;
static jmp_buf landing;

NOINLINE static void reenter_and_jump(int argument) { longjmp(landing, 1 + host_reenter(argument)); }

NOINLINE static uintptr_t shared_stack_position(void) {
  volatile char here = 0;
  volatile uintptr_t position = (uintptr_t)&here;
  return position;
}

/* Gives how far the linker's stack has moved over the rounds. */
int EXPORT(jump_after_nested_calls)(int rounds) {
  static uintptr_t first;
  for (volatile int round = 0; round < rounds; round++) {
    if (!setjmp(landing)) reenter_and_jump(0);
    cowrt_sleep(1);
    if (round == 0) first = shared_stack_position();
  }
  return first - shared_stack_position();
}

int EXPORT(keep_state_around_nested_call)(int argument) {
  static bool is_registered;
  if (!is_registered) cowrt_swap_global(&own_global, sizeof own_global);
  is_registered = true;
  COWRT_ROOTS(roots, 1);
  int *own = roots[0] = boxed(own_global = 7);
  cowrt_root_frame *chain = llvm_gc_root_chain;
  int result = host_reenter(argument);
  CHECK(llvm_gc_root_chain == chain);
  CHECK_EQ(own_global + *own, 14);
  for (volatile int i = 0; i < 2000; i++) cowrt_poll();
  return result;
}

/* Gives the collections that ran meanwhile, and sleeps first if asked to. */
int EXPORT(disturb)(int sleeps) {
  CHECK_EQ(own_global, 0);
  own_global = 9;
  if (sleeps) sleep_ms(1);
  int before = stats_now().collections;
  trample(sizeof(int));
  return stats_now().collections - before;
}

NOINLINE static int recurse(int depth) {
  volatile int own = depth;
  return depth ? recurse(depth - 1) + (own == depth) : 0;
}

int EXPORT(go_deep)(int depth) { return recurse(depth); }

/* ---- A call that runs apart ---- */

static volatile int turns;

static void count_turns(void *unused UNUSED) {
  for (;; turns++) cowrt_yield();
}

void EXPORT(start_counter)(void) { cowrt_go(count_turns, NULL); }

static cowrt_goroutine consumer;

static void generate(void *unused UNUSED) {
  for (value = 1; value <= 3; value++) cowrt_coro_switch(consumer);
}

/* Gives 123, plus 1000 for each turn that the counter got meanwhile. */
int EXPORT(use_coroutine)(void) {
  int before = turns, digits = 0;
  consumer = cowrt_current();
  cowrt_goroutine generator = cowrt_coro_new(generate, NULL);
  for (cowrt_coro_switch(generator); value <= 3; cowrt_coro_switch(generator)) {
    digits = 10 * digits + value;
    cowrt_yield();
  }
  return digits + 1000 * (turns - before);
}

/* ---- A root chain that a call leaves behind, in memory that is no root by itself ---- */

static const cowrt_root_map one_root = {1, 0};

void EXPORT(leave_root)(void) {
  void **frame = (void **)(__builtin_wasm_memory_grow(0, 1) * PAGE);
  frame[0] = llvm_gc_root_chain, frame[1] = (void *)&one_root, frame[2] = boxed(42);
  llvm_gc_root_chain = (cowrt_root_frame *)frame;
}

int EXPORT(left_root)(void) { return *((int **)llvm_gc_root_chain)[2]; }

static void collect_soon(void *unused UNUSED) { trample(sizeof(int)); }
void EXPORT(start_collection)(void) { cowrt_go(collect_soon, NULL); }

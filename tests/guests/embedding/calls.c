/* Exports that sleep, block, spin and fail. It imports only WASI. */
#include "embedding.h"

int EXPORT(add)(int a, int b) { return a + b; }

/* Has polls, so it runs as a goroutine. */
int EXPORT(collatz_steps)(unsigned n) {
  int steps = 0;
  for (; n > 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}

double EXPORT(sum_after_sleep)(int a, int64_t b, float c, double d) {
  sleep_ms(1);
  return a + (double)b + c + d;
}

int64_t EXPORT(nap)(int milliseconds) {
  int64_t before = cowrt_now();
  sleep_ms(milliseconds);
  return cowrt_now() - before;
}

void EXPORT(collect)(void) { trample(sizeof(int)); }
int EXPORT(goroutines)(void) { return cowrt_goroutine_count(); }

/* ---- Goroutines outlive the call that started them ---- */

static volatile int tick_count;

static void tick(void *unused UNUSED) {
  for (;; tick_count++) sleep_ms(4);
}

int EXPORT(start_ticker)(void) {
  cowrt_go(tick, NULL);
  sleep_ms(30);
  return 7;
}

int EXPORT(ticks)(void) { return tick_count; }

/* ---- Calls that other calls wake ---- */

static cowrt_chan *gates[8];

/* Returns 1000 * gate, plus what open_gate sends. */
int EXPORT(wait_at_gate)(int gate) {
  int *own = boxed(1000 * gate), sent;
  cowrt_chan_recv(gates[gate] = cowrt_chan_new(sizeof sent, 1), &sent);
  return *own + sent;
}

void EXPORT(open_gate)(int gate, int value) { cowrt_chan_send(gates[gate], &value); }

/* ---- Work ---- */

static volatile int spin_count;

void EXPORT(spin)(void) {
  for (;;) spin_count++;
}

static void spin_body(void *unused UNUSED) { spin(); }
void EXPORT(start_spinner)(void) { cowrt_go(spin_body, NULL); }
int EXPORT(spins)(void) { return spin_count; }

void EXPORT(spin_unpreempted)(void) {
  cowrt_preempt_disable();
  spin();
}

COWRT_NOSPLIT void EXPORT(spin_without_polls)(void) {
  for (;;) spin_count++;
}

int EXPORT(yield_times)(int times) {
  int done = 0;
  for (; done < times; done++) cowrt_yield();
  return done;
}

/* ---- Cancelling: each of these counts one cleanup when it ends ---- */

static int cleanup_count;
static cowrt_mutex mutex;

static void clean_up(void *unused UNUSED) { cleanup_count++; }
int EXPORT(cleanups)(void) { return cleanup_count; }

static void guarded_sleep(void *milliseconds) {
  cowrt_defer(clean_up, NULL);
  sleep_ms((intptr_t)milliseconds);
}

static void guarded_spin(void *unused UNUSED) {
  cowrt_defer(clean_up, NULL);
  spin();
}

static void guarded_lock(void *milliseconds) {
  cowrt_defer(clean_up, NULL);
  cowrt_mutex_lock(&mutex);
  sleep_ms((intptr_t)milliseconds);
  cowrt_mutex_unlock(&mutex);
  sleep_ms(INT32_MAX);
}

void EXPORT(sleep_guarded)(int milliseconds) { cowrt_scope(guarded_sleep, (void *)(intptr_t)milliseconds); }
void EXPORT(spin_guarded)(void) { cowrt_scope(guarded_spin, NULL); }

/* Holds a lock for this long, then sleeps for weeks. */
void EXPORT(lock_guarded)(int milliseconds) { cowrt_scope(guarded_lock, (void *)(intptr_t)milliseconds); }

int EXPORT(is_locked)(void) {
  if (!cowrt_mutex_try_lock(&mutex)) return 1;
  cowrt_mutex_unlock(&mutex);
  return 0;
}

/* ---- Ends ---- */

int EXPORT(end_goroutine)(void) { cowrt_exit(); }

void EXPORT(exit_with_timers)(int status) {
  cowrt_go(tick, NULL);
  sleep_ms(10);
  exit(status);
}

static volatile int depth;

NOINLINE static void inner_frame(int trap) {
  sleep_ms(1);
  if (trap) __builtin_trap();
  cowrt_panic(NULL, "out of cheese");
}

NOINLINE static void outer_frame(int trap) {
  depth++;
  if (depth) inner_frame(trap);
  depth--;
}

/* Both fail in inner_frame, after a suspension that has saved outer_frame. */
void EXPORT(trap_after_sleep)(void) { outer_frame(depth + 1); }
void EXPORT(panic_after_sleep)(void) { outer_frame(depth); }

void EXPORT(trap_now)(void) { __builtin_trap(); }

/* ---- What the guest was given ---- */

int EXPORT(has_variable)(void) { return getenv("GIVEN") != NULL || getenv("PATH") != NULL; }

int EXPORT(can_open)(const char *path) {
  FILE *file = fopen(path, "r");
  return file && fclose(file) == 0;
}

void EXPORT(say_hello)(void) {
  puts("hello");
  fflush(stdout);
}

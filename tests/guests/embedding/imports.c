/* Exports that call the host. */
#include "embedding.h"

int IMPORT(fetch)(int key);                 /* may wait */
int IMPORT(reenter)(int depth);             /* calls an export, such as descend(depth) */
int IMPORT(fill)(char *buffer, int length); /* may wait; writes to the buffer and says how much */
char *IMPORT(text)(int key);                /* may wait; gives the guest a string that ends in 0 */

int EXPORT(fetch_plus_one)(int key) {
  int *one = boxed(1);
  int value = host_fetch(key);
  return value + *one;
}

static cowrt_chan *fetched;

static void fetch_one(void *key) {
  int value = host_fetch(*(int *)key);
  cowrt_chan_send(fetched, &value);
}

/* The sum of fetch(0) to fetch(count - 1), each on a goroutine of its own. */
int EXPORT(fetch_all)(int count) {
  fetched = cowrt_chan_new(sizeof(int), 0);
  for (int key = 0; key < count; key++) cowrt_go(fetch_one, boxed(key));
  int sum = 0;
  for (int value; count-- > 0; sum += value) cowrt_chan_recv(fetched, &value);
  return sum;
}

void EXPORT(collect)(void) { trample(sizeof(int)); }
int EXPORT(goroutines)(void) { return cowrt_goroutine_count(); }

/* ---- Nested calls ---- */

static volatile int bystander_turns;

static void bystand(void *unused UNUSED) {
  for (;; bystander_turns++) sleep_ms(1);
}

void EXPORT(start_bystander)(void) { cowrt_go(bystand, NULL); }

/* Gives depth + (depth - 1) + ... + 1 if reenter calls descend. No other goroutine may run while
 * the host's frames are on the stack. */
int EXPORT(descend)(int depth) {
  int *own = boxed(depth);
  for (int i = 0; i < 5000; i++) {
    boxed(-1);
    cowrt_poll();
  }
  if (depth == 1) return *own;
  cowrt_preempt_disable();
  int turns = bystander_turns;
  int below = host_reenter(depth - 1);
  CHECK_EQ(bystander_turns, turns);
  cowrt_preempt_enable();
  return *own + below;
}

int EXPORT(call_back)(int argument) { return host_reenter(argument); }

int EXPORT(sleep_then_echo)(int value) {
  sleep_ms(1);
  return value;
}

void EXPORT(trap_now)(void) { __builtin_trap(); }

void EXPORT(spin)(void) {
  for (volatile int i = 0;; i++) {}
}

/* ---- Memory ---- */

/* The sum of the bytes that fill writes to a fresh object. */
int EXPORT(sum_filled)(int length) {
  unsigned char *buffer = cowrt_alloc_noscan(length);
  int written = host_fill((char *)buffer, length), sum = 0;
  for (int i = 0; i < written; i++) sum += buffer[i];
  return sum;
}

/* Passes on any address, true or not. */
int EXPORT(fill_at)(char *address, int length) { return host_fill(address, length); }

int EXPORT(text_length)(int key) {
  char *text = host_text(key);
  trample(8);
  return strlen(text);
}

/* Adds pages that no allocator owns, and gives their address. */
char *EXPORT(grow)(int pages) { return (char *)(__builtin_wasm_memory_grow(0, pages) * PAGE); }

/* ---- Cancelling ---- */

static int cleanup_count;

static void clean_up(void *unused UNUSED) { cleanup_count++; }
int EXPORT(cleanups)(void) { return cleanup_count; }

static void guarded_fetch(void *key) {
  cowrt_defer(clean_up, NULL);
  host_fetch((intptr_t)key);
}

void EXPORT(fetch_guarded)(int key) { cowrt_scope(guarded_fetch, (void *)(intptr_t)key); }

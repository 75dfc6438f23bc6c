/* The world of tasks.wit, with its glue written out. */
#include <cowrt.h>
#include <stdlib.h>
#include <string.h>

#define WORK "test:tasks/work"
#define IMPORT(module, name) __attribute__((import_module(module), import_name(name)))
#define EXPORT(name) __attribute__((export_name(name)))
#define WITH_CALLBACK(name, ...) \
  IMPORT("[export]" WORK, "[task-return]" #name) void name##_return(__VA_ARGS__); \
  EXPORT("[async-lift]" WORK "#" #name) uint32_t name
#define CALLBACK(name) \
  EXPORT("[callback][async-lift]" WORK "#" #name) uint32_t name##_callback(uint32_t kind, uint32_t waitable, uint32_t code)
#define BLOCKING(name, ...) CALLBACK(name) { abort(); } WITH_CALLBACK(name, __VA_ARGS__)

typedef struct { char *bytes; size_t length; } string;
enum { EXIT, YIELD, WAIT, SUBTASK = 1, CANCEL = 6, DROPPED = 1, RETURNED = 2, MILLISECOND = 1000000 };

IMPORT("test:tasks/host", "[async-lower]echo") uint32_t echo(char *, size_t, string *);
IMPORT("[export]" WORK, "[stream-new-0]count") uint64_t stream_new(void);
IMPORT("[export]" WORK, "[async-lower][stream-write-0]count") uint32_t stream_write(uint32_t, void *, size_t);
IMPORT("[export]" WORK, "[stream-cancel-write-0]count") uint32_t stream_cancel(uint32_t);
IMPORT("[export]" WORK, "[stream-drop-writable-0]count") void drop_writer(uint32_t);
IMPORT("[export]" WORK, "[stream-drop-readable-0]count") void drop_reader(uint32_t);
IMPORT("$root", "[waitable-set-new]") uint32_t set_new(void);
IMPORT("$root", "[waitable-set-drop]") void set_drop(uint32_t);
IMPORT("$root", "[waitable-join]") void join(uint32_t, uint32_t);
IMPORT("$root", "[subtask-cancel]") uint32_t subtask_cancel(uint32_t);
IMPORT("$root", "[subtask-drop]") void subtask_drop(uint32_t);
IMPORT("$root", "[context-get-0]") void *context_get(void);
IMPORT("$root", "[context-set-0]") void context_set(void *);
IMPORT("$root", "[backpressure-inc]") void backpressure_inc(void);
IMPORT("$root", "[backpressure-dec]") void backpressure_dec(void);
IMPORT("[export]$root", "[task-cancel]") void task_cancel(void);

EXPORT("cabi_realloc") void *cabi_realloc(void *old, size_t old_size, size_t align, size_t size) {
  return realloc(old, size);
}

static uint32_t naps, cleanups;
static volatile bool is_stopped;
static cowrt_chan *channel;

__attribute__((constructor)) static void set_up(void) { channel = cowrt_chan_new(sizeof(uint32_t), 0); }

BLOCKING(nap, uint32_t)(uint32_t milliseconds) {
  cowrt_sleep((int64_t)milliseconds * MILLISECOND);
  nap_return(naps++);
  return EXIT;
}

BLOCKING(give, void)(uint32_t value) {
  cowrt_chan_send(channel, &value);
  give_return();
  return EXIT;
}

BLOCKING(take, uint32_t)(void) {
  uint32_t value;
  cowrt_chan_recv(channel, &value);
  take_return(value);
  return EXIT;
}

static void churn(void) {
  while (!is_stopped) memset(cowrt_alloc_noscan(100), '?', 100);
}

BLOCKING(spin, void)(void) {
  churn();
  spin_return();
  return EXIT;
}

EXPORT(WORK "#stop") void stop(void) {
  cowrt_sleep(MILLISECOND);
  is_stopped = true;
}

EXPORT(WORK "#doze") void doze(uint32_t milliseconds) { cowrt_sleep((int64_t)milliseconds * MILLISECOND); }

static void ask(void *unused) {
  string result;
  cowrt_await(echo("ab", 2, &result));
  free(result.bytes);
  cleanups++;
}

EXPORT(WORK "#kick") void kick(void) { cowrt_go(ask, 0), cowrt_yield(); }

EXPORT(WORK "#cleaned") uint32_t cleaned(void) { return cleanups; }

BLOCKING(relay, char *, size_t)(char *bytes, size_t length) {
  string result;
  cowrt_await(echo(bytes, length, &result));
  free(bytes);
  relay_return(result.bytes, result.length);
  free(result.bytes);
  return EXIT;
}

/* Once this has returned, only the host has the buffer. */
__attribute__((noinline)) static uint32_t begin_write(uint32_t writer, uint8_t value) {
  return stream_write(writer, memset(cowrt_alloc_noscan(100), value, 100), 1);
}

static void count_up(void *end) {
  uint32_t writer = (uintptr_t)end, status = 0;
  for (uint8_t value = 0; status % 16 != DROPPED; value++) {
    status = begin_write(writer, value);
    cowrt_collect();
    for (int i = 0; i < 50; i++) memset(cowrt_alloc_noscan(100), '?', 100);
    status = cowrt_await_copy(status, writer, stream_cancel);
  }
  drop_writer(writer);
  cleanups++;
}

BLOCKING(count, uint32_t)(void) {
  uint64_t ends = stream_new();
  cowrt_go(count_up, (void *)(uintptr_t)(ends >> 32));
  count_return((uint32_t)ends);
  return EXIT;
}

static void clean_up(void *argument) {
  uint64_t *ends = argument;
  cowrt_sleep(MILLISECOND);
  drop_writer(*ends >> 32);
  drop_reader((uint32_t)*ends);
  cleanups++;
}

/* Only the task's context points at it. */
typedef struct { uint32_t set, subtask, yields; } state;

__attribute__((noinline)) static void begin_state(void) {
  static string result;
  state *own = cowrt_alloc(sizeof *own);
  *own = (state){set_new(), echo("", 0, &result) >> 4, 3};
  join(own->subtask, own->set);
  context_set(own);
}

WITH_CALLBACK(hang, void)(uint32_t how) {
  if (how == 4) {
    begin_state();
    return YIELD;
  }
  uint64_t ends = stream_new();
  string result;
  cowrt_deferred record;
  cowrt_defer_push(&record, clean_up, &ends);
  if (how == 0) cowrt_park();
  if (how == 1) churn();
  if (how == 2) cowrt_await(echo("", 0, &result));
  if (how == 3) cowrt_await_copy(begin_write(ends >> 32, 0), ends >> 32, stream_cancel);
  abort();
}

CALLBACK(hang) {
  cowrt_collect();
  memset(cowrt_alloc(sizeof(state)), -1, sizeof(state));
  state *own = context_get();
  if (kind != CANCEL) return own->yields && own->yields-- ? YIELD : WAIT | own->set << 4;
  join(own->subtask, 0);
  subtask_cancel(own->subtask);
  subtask_drop(own->subtask);
  set_drop(own->set);
  cleanups += cowrt_cancelled();
  task_cancel();
  return EXIT;
}

BLOCKING(refuse, uint32_t)(void) {
  backpressure_inc();
  cowrt_sleep(5 * MILLISECOND);
  refuse_return(naps);
  backpressure_dec();
  return EXIT;
}

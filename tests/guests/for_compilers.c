/* What a compiler for Go needs beside goroutines and channels. Built with debug information. */
#include "events.h"

/* ---- The stack as data ---- */

static cowrt_place places[8];
static int lines[3];

static inline __attribute__((always_inline)) size_t inlined(size_t skipped) {
  return lines[0] = __LINE__, cowrt_callers(skipped, places, 3) + event_count;
}

NOINLINE static size_t asks(size_t skipped) { return lines[1] = __LINE__, inlined(skipped); }

static void is_at(cowrt_place place, const char *function, int line) {
  cowrt_source source;
  cowrt_locate(place, &source);
  CHECK(!strcmp(source.function, function) && strstr(source.file, "for_compilers.c"));
  CHECK_EQ(source.line, line);
}

static void callers_have_names_and_lines(void) {
  size_t count = (lines[2] = __LINE__, asks(0));
  CHECK_EQ(count, 3);
  is_at(places[0], "inlined", lines[0]), is_at(places[1], "asks", lines[1]), is_at(places[2], __func__, lines[2]);
  CHECK_THAT(asks(1), >=, 2);
  is_at(places[0], "asks", lines[1]);
  CHECK_EQ(asks(100), 0);
}

/* ---- Channels with layouts ---- */

typedef struct {
  uintptr_t number;
  void *pointer;
  uintptr_t more[3];
} element;

enum { COUNT = 20 };
static cowrt_chan *buffer;
static cowrt_weak by_number[COUNT];

static void fills(void) {
  for (int i = 0; i < COUNT; i++) {
    element value = {(uintptr_t)cowrt_alloc(64), new_filled(i, 48), {0}};
    by_number[i] = cowrt_weak_new((void *)value.number);
    cowrt_chan_send(buffer, &value);
  }
}

static void empties(void) {
  element value;
  for (int i = 0; i < COUNT; i++) CHECK(cowrt_chan_recv(buffer, &value) && all_bytes_are(value.pointer, i, 48));
}

static void a_buffer_with_a_layout_keeps_only_its_pointers(void) {
  buffer = cowrt_chan_new_of(cowrt_layout_new(sizeof(element), (uint8_t[]){2}), COUNT);
  for (int round = 0; round < 2; round++) {
    in_goroutine(fills), trample(48);
    CHECK(cowrt_chan_len(buffer) == COUNT && cowrt_chan_cap(buffer) == COUNT);
    for (int i = 0; i < COUNT; i++) CHECK(!cowrt_weak_get(by_number[i]));
    in_goroutine(empties);
  }
}

static void a_layout_without_pointers_may_have_any_size(void) {
  char text[7];
  buffer = cowrt_chan_new_of(cowrt_layout_new(sizeof text, (uint8_t[]){0}), 2);
  cowrt_chan_send(buffer, "first!"), cowrt_chan_send(buffer, "second");
  CHECK(cowrt_chan_recv(buffer, text) && !strcmp(text, "first!"));
  CHECK(cowrt_chan_recv(buffer, text) && !strcmp(text, "second"));
}

static void recovers(UNUSED void *unused) {
  cowrt_recovered panic;
  if (cowrt_recover(&panic) && strstr(panic.message, "too large")) note('r');
}

static void makes_a_channel(void *capacity) { cowrt_defer(recovers, NULL), cowrt_chan_new(4, (size_t)capacity); }

static void a_channel_that_is_too_large_panics(void) {
  cowrt_scope(makes_a_channel, WORD(-1)), cowrt_scope(makes_a_channel, WORD(1 << 29));
  CHECK_EVENTS("rr");
}

/* ---- Objects ---- */

static void objects_are_counted(void) {
  uint64_t before = cowrt_allocated_objects();
  for (int i = 0; i < 100; i++) opaque(cowrt_alloc(16)), opaque(cowrt_alloc_noscan(i * KIB)), free(opaque(malloc(8)));
  CHECK_EQ(cowrt_allocated_objects() - before, 200);
}

static int finalized;
static void adds(void *object, void *amount) { finalized += *(char *)object * (intptr_t)amount; }

static void drops_one_with_three(void) {
  void *object = new_filled(1, 16);
  cowrt_finalizer_add(object, adds, WORD(1)), cowrt_finalizer_set(object, adds, WORD(1000));
  cowrt_finalizer_add(object, adds, WORD(10));
  CHECK(cowrt_finalizer_remove(object) && !cowrt_finalizer_remove(object));
  cowrt_finalizer_set(object, adds, WORD(100));
}

static void every_finalizer_of_an_object_runs_once(void) {
  in_goroutine(drops_one_with_three);
  cowrt_await_finalizers(), cowrt_await_finalizers();
  CHECK_EQ(finalized, 111);
}

/* ---- Leaks ---- */

enum { LINKS = 300000 };
static cowrt_chan *volatile head;

static void holds_the_next(void *pair) { cowrt_chan_recv(*(cowrt_chan **)pair, NULL), opaque(pair); }

/* Each goroutine waits on one channel and holds the next. They start in an order that no sweep follows. */
static void makes_a_chain(void) {
  cowrt_chan **all = cowrt_alloc((LINKS + 1) * sizeof *all);
  for (int i = 0; i <= LINKS; i++) all[i] = cowrt_chan_new(0, 0);
  for (long long i = 0; i < LINKS; i++) {
    cowrt_go(holds_the_next, memcpy(cowrt_alloc(2 * sizeof *all), all + i * 104729 % LINKS, 2 * sizeof *all));
  }
  head = all[0], memset(all, 0, (LINKS + 1) * sizeof *all), opaque(all);
}

/* A search that took a round for each link would run into the test's time limit. */
static void a_long_chain_of_waiters_is_no_leak(void) {
  in_goroutine(makes_a_chain), settle();
  CHECK_EQ(cowrt_report_leaks(), 0);
  head = NULL;
  CHECK_THAT(cowrt_report_leaks(), >, 0);
}

CASES(CASE(callers_have_names_and_lines), CASE(a_buffer_with_a_layout_keeps_only_its_pointers),
      CASE(a_layout_without_pointers_may_have_any_size), CASE(a_channel_that_is_too_large_panics),
      CASE(objects_are_counted), CASE(every_finalizer_of_an_object_runs_once),
      LARGE_CASE(a_long_chain_of_waiters_is_no_leak))

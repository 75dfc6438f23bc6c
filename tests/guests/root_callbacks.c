/* Roots that a callback reports. Its table holds complements, so nothing else keeps the objects.
 * This keeps both promises, and needs the pass only where it says so. */
#include "cases.h"

enum { COUNT = 20, SIZE = 48 };

static volatile uintptr_t hidden[COUNT];
static volatile int calls, polls_per_call;

static void report(cowrt_tracer *tracer, void *data) {
  CHECK(all_bytes_are(data, 0x77, SIZE));
  for (int i = 0; i < polls_per_call; i++) cowrt_poll();
  for (int i = 0; i < COUNT; i++) {
    uintptr_t object = ~hidden[i];
    cowrt_trace_range(tracer, &object, sizeof object);
  }
  calls++;
}

NOINLINE static void hide_objects(void) {
  cowrt_add_root_callback(report, new_filled(0x77, SIZE));
  for (int i = 0; i < COUNT; i++) {
    cowrt_collect_disable();
    hidden[i] = ~(uintptr_t)new_filled(i, SIZE);
    cowrt_collect_enable();
  }
}

NOINLINE static void check_objects(void) {
  for (int i = 0; i < COUNT; i++)
    CHECK(cowrt_base((void *)~hidden[i]) && all_bytes_are((void *)~hidden[i], i, SIZE));
}

/* Does `step` until a full collection has ended. */
#define UNTIL_COLLECTED(step)                                                    \
  for (uint64_t before = stats_now().collections; stats_now().collections == before;) step; \
  check_objects()

static void every_kind_of_pause_asks(void) {
  hide_objects();
  trample(SIZE), check_objects();
  cowrt_verify_heap(), check_objects();
  for (int i = 0; i < 200; i++) opaque(cowrt_alloc(PAGE));
  check_objects();
  cowrt_memory_pressure(false);
  UNTIL_COLLECTED(cowrt_poll());
  cowrt_adjust_external(3 * MIB);
  UNTIL_COLLECTED(cowrt_sleep(20 * MILLISECOND));
}

static void a_full_heap_can_still_ask(void) {
  static void *volatile blocks[256];
  hide_objects();
  cowrt_set_hard_limit(8 * MIB);
  for (int i = 0; (blocks[i] = cowrt_try_alloc_noscan(PAGE)); i++) {}
  while (opaque(malloc(KIB))) {}
  cowrt_collect(), check_objects();
}

static void count(UNUSED cowrt_tracer *tracer, void *counter) { ++*(volatile int *)counter; }

static void a_removed_callback_is_not_called(void) {
  static volatile int counts[3];
  for (int i = 0; i < 3; i++) cowrt_add_root_callback(count, (void *)&counts[i]);
  CHECK(cowrt_remove_root_callback(count, (void *)&counts[1]));
  CHECK(!cowrt_remove_root_callback(count, (void *)&counts[1]));
  int before = counts[1];
  opaque(cowrt_alloc(8)), cowrt_collect();
  CHECK(counts[0] > before && counts[1] == before && counts[2] > before);
}

static void a_callback_may_poll_for_long(void) {
  hide_objects();
  polls_per_call = 2000000, cowrt_collect(), polls_per_call = 0;
  check_objects();
}

#ifdef COWRT_NO_PASS
#define WITH_THE_PASS
#else
#define WITH_THE_PASS CASE(the_schedule_cannot_tell)

static volatile int turns;

static void take_turns(UNUSED void *unused) {
  for (;;) turns++, cowrt_yield();
}

/* How many polls it takes to be preempted, counted from one preemption and past a collection. */
static int polls_in_a_turn(void) {
  for (int before = turns; turns == before;) cowrt_poll();
  int before = turns, polls = 0;
  cowrt_collect();
  while (turns == before) cowrt_poll(), polls++;
  return polls;
}

static void the_schedule_cannot_tell(void) {
  hide_objects();
  cowrt_go(take_turns, NULL), settle();
  int usual = polls_in_a_turn();
  polls_per_call = 333;
  CHECK_EQ(polls_in_a_turn(), usual);
}
#endif

CASES(CASE(every_kind_of_pause_asks), LARGE_CASE(a_full_heap_can_still_ask),
      CASE(a_removed_callback_is_not_called), LARGE_CASE(a_callback_may_poll_for_long), WITH_THE_PASS)

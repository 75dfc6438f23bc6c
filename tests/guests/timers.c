/* Sleeps and timers, for the virtual clock: there an hour costs nothing, and order is exact. */
#include "cases.h"

static const int64_t SECOND = 1000LL * MILLISECOND;

static void one_sleep_of_a_second(void) {
  int64_t before = cowrt_now();
  cowrt_sleep(SECOND);
  CHECK_THAT(cowrt_now() - before, >=, SECOND);
}

enum { COUNT = 50 };
static int64_t start;
static int fired[COUNT], fired_count;

/* Distinct for each index, and in no order. */
static int seconds_for(int index) { return 1 + index * 37 % COUNT; }

static void note_firing(void *index) {
  int seconds = seconds_for((int)(intptr_t)index);
  CHECK_EQ((cowrt_now() - start) / SECOND, seconds);
  fired[fired_count++] = seconds;
}

static void sleep_then_note(void *index) {
  cowrt_sleep(seconds_for((int)(intptr_t)index) * SECOND);
  note_firing(index);
}

static void sleeps_and_timers_end_in_order(void) {
  start = cowrt_now();
  for (intptr_t i = 0; i < COUNT; i += 2) {
    cowrt_go(sleep_then_note, (void *)i);
    cowrt_timer_start(seconds_for(i + 1) * SECOND, note_firing, (void *)(i + 1));
  }
  cowrt_sleep(3600 * SECOND);
  CHECK_EQ(fired_count, COUNT);
  for (int i = 0; i < COUNT; i++) CHECK_EQ(fired[i], i + 1);
}

static void stopped_timers_never_fire(void) {
  cowrt_timer timers[COUNT];
  start = cowrt_now();
  for (intptr_t i = 0; i < COUNT; i++)
    timers[i] = cowrt_timer_start(seconds_for(i) * SECOND, note_firing, (void *)i);
  for (int i = 0; i < COUNT; i++)
    if (seconds_for(i) % 2) CHECK(cowrt_timer_stop(timers[i]));
  cowrt_sleep(3600 * SECOND);
  CHECK_EQ(fired_count, COUNT / 2);
  for (int i = 0; i < COUNT / 2; i++) CHECK_EQ(fired[i], 2 * i + 2);
  for (int i = 0; i < COUNT; i++) CHECK(!cowrt_timer_stop(timers[i]));
}

static void count_firing(UNUSED void *unused) { fired_count++; }

static void a_stale_handle_stops_nothing(void) {
  cowrt_timer stale = cowrt_timer_start(SECOND, count_firing, NULL);
  CHECK(cowrt_timer_stop(stale));
  cowrt_timer_start(SECOND, count_firing, NULL);
  CHECK(!cowrt_timer_stop(stale));
  cowrt_sleep(2 * SECOND);
  CHECK_EQ(fired_count, 1);
}

static void sleep_and_rearm(UNUSED void *unused) {
  cowrt_sleep(SECOND);
  if (++fired_count < 10) cowrt_timer_start(0, sleep_and_rearm, NULL);
}

static void a_callback_may_block_and_start_timers(void) {
  cowrt_timer_start(-1, sleep_and_rearm, NULL);
  cowrt_sleep(60 * SECOND);
  CHECK_EQ(fired_count, 10);
}

static void sleep_for_ever(UNUSED void *unused) { cowrt_sleep(INT64_MAX), fired_count++; }

static void the_longest_wait_does_not_wrap(void) {
  cowrt_go(sleep_for_ever, NULL);
  cowrt_timer_start(INT64_MAX, count_firing, NULL);
  cowrt_sleep((1LL << 31) * MILLISECOND);
  CHECK_EQ(fired_count, 0);
}

static void stopped_timers_leave_nothing(void) {
  for (int i = 0; i < 1000000; i++) cowrt_timer_stop(cowrt_timer_start(SECOND, count_firing, NULL));
  CHECK_THAT(memory_bytes(), <, 8 * MIB);
}

CASES(CASE(one_sleep_of_a_second), CASE(sleeps_and_timers_end_in_order),
      CASE(stopped_timers_never_fire), CASE(a_stale_handle_stops_nothing),
      CASE(a_callback_may_block_and_start_timers), CASE(the_longest_wait_does_not_wrap),
      LARGE_CASE(stopped_timers_leave_nothing))

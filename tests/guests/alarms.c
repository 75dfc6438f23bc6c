/* Alarms, deadlines and libc's sleeps. For the virtual clock: an event is the second that it is. */
#ifdef __wasi__
#include <poll.h>
#include <time.h>
#include <unistd.h>
#endif

#include "events.h"

#define SECOND 1000000000LL

static int64_t start;
static cowrt_alarm *the_alarm;

static void note_the_second(UNUSED void *unused) { note('0' + (cowrt_now() - start) / SECOND); }
static void sleep_until_half_past(int second) {
  cowrt_sleep(start + second * SECOND + SECOND / 2 - cowrt_now());
}

static void an_alarm_is_reset_and_stopped(void) {
  start = cowrt_now(), the_alarm = cowrt_alarm_new(note_the_second, NULL);
  CHECK(!cowrt_alarm_reset(the_alarm, 9 * SECOND, 0));
  CHECK(cowrt_alarm_reset(the_alarm, SECOND, 0));
  sleep_until_half_past(1);
  CHECK(!cowrt_alarm_reset(the_alarm, SECOND, 2 * SECOND));
  sleep_until_half_past(7);
  CHECK(cowrt_alarm_stop(the_alarm) && !cowrt_alarm_stop(the_alarm));
  sleep_until_half_past(20);
  CHECK_EVENTS("1246");
  CHECK_EQ(cowrt_timer_count(), 0);
}

static void takes_its_time(UNUSED void *unused) {
  note_the_second(NULL), cowrt_sleep(5 * SECOND / 2);
  if (event_count == 3) cowrt_alarm_stop(the_alarm);
}

static void slow_callbacks_skip_periods(void) {
  start = cowrt_now(), the_alarm = cowrt_alarm_new(takes_its_time, NULL);
  cowrt_alarm_reset(the_alarm, SECOND, SECOND);
  sleep_until_half_past(20);
  CHECK_EVENTS("147");
}

static void a_stop_wins_over_a_ring_that_is_queued(void) {
  the_alarm = cowrt_alarm_new(noted, WORD('!'));
  cowrt_preempt_disable();
  cowrt_alarm_reset(the_alarm, 0, 0);
#pragma nounroll
  for (volatile int i = 0; i < 12000; i++) {} /* two quanta, at four rounds for each poll */
  CHECK_EQ(cowrt_timer_count(), 0);
  CHECK(cowrt_alarm_stop(the_alarm));
  cowrt_preempt_enable(), settle();
  CHECK_EVENTS("");
}

static void a_ticker_drops_what_nobody_takes(void) {
  start = cowrt_now(), the_alarm = cowrt_alarm_new_chan();
  cowrt_chan *ticks = cowrt_alarm_chan(the_alarm);
  cowrt_alarm_reset(the_alarm, SECOND, SECOND);
  sleep_until_half_past(3);
  for (int64_t i = 0, time; i < 3; i++)
    cowrt_chan_recv(ticks, &time), note('0' + (time - start) / SECOND);
  sleep_until_half_past(6);
  CHECK(cowrt_alarm_reset(the_alarm, 2 * SECOND, 0));
  cowrt_chan_recv(ticks, NULL), note_the_second(NULL);
  CHECK_EVENTS("1458");
  CHECK(!cowrt_alarm_stop(the_alarm));
}

static void an_alarm_that_is_due_is_ready_in_a_select(void) {
  the_alarm = cowrt_alarm_new_chan();
  cowrt_case ring = {cowrt_alarm_chan(the_alarm), NULL, false};
  cowrt_alarm_reset(the_alarm, SECOND, 0);
  CHECK_EQ(cowrt_select(&ring, 1, 0, NULL), -1);
  cowrt_alarm_reset(the_alarm, 0, 0);
  CHECK(cowrt_chan_len(ring.chan) == 0 && cowrt_chan_cap(ring.chan) == 0);
  CHECK_EQ(cowrt_select(&ring, 1, 0, NULL), 0);
  CHECK_EQ(cowrt_select(&ring, 1, 0, NULL), -1);
  CHECK(!cowrt_alarm_stop(the_alarm));
}

static void awaits_a_ring(UNUSED void *unused) { cowrt_chan_recv(cowrt_alarm_chan(the_alarm), NULL), note_the_second(NULL); }

static void waiters_follow_resets_and_share_a_ticker(void) {
  start = cowrt_now(), the_alarm = cowrt_alarm_new_chan();
  for (int i = 0; i < 3; i++) cowrt_go(awaits_a_ring, NULL);
  settle(), cowrt_alarm_reset(the_alarm, SECOND, 0), cowrt_alarm_reset(the_alarm, 2 * SECOND, 0);
  sleep_until_half_past(3), cowrt_alarm_reset(the_alarm, SECOND, 2 * SECOND);
  sleep_until_half_past(20);
  CHECK_EVENTS("246");
  CHECK_EQ(cowrt_timer_count(), 0);
}

static cowrt_weak dropped;

static void drops_a_ticker_after_a_select(void) {
  cowrt_alarm *ticker = cowrt_alarm_new_chan();
  dropped = cowrt_weak_new(ticker);
  cowrt_alarm_reset(ticker, 3600 * SECOND, SECOND);
  CHECK_EQ(cowrt_select(&(cowrt_case){cowrt_alarm_chan(ticker), NULL, false}, 1, MILLISECOND / 10, NULL), -1);
}

static void keeps_only_a_channel(void) {
  cowrt_alarm *alarm = cowrt_alarm_new_chan();
  cowrt_alarm_reset(alarm, SECOND, 0);
  the_alarm = (cowrt_alarm *)cowrt_alarm_chan(alarm);
}

static void runs(void *body) { ((void (*)(void))body)(); }

static void a_channel_alarm_lives_only_while_it_or_its_channel_is_reachable(void) {
  cowrt_join(cowrt_spawn(runs, drops_a_ticker_after_a_select)), cowrt_join(cowrt_spawn(runs, keeps_only_a_channel));
  trample(40);
  CHECK(!cowrt_weak_get(dropped) && cowrt_timer_count() == 0);
  CHECK(cowrt_chan_recv((cowrt_chan *)the_alarm, NULL));
}

static volatile int turns;

COWRT_NOSPLIT static void takes_turns(UNUSED void *unused) {
  for (;;) turns++, cowrt_yield();
}

COWRT_NOSPLIT static void a_tick_does_not_wait_behind_the_run_queue(void) {
  the_alarm = cowrt_alarm_new_chan();
  for (int i = 0; i < 1000; i++) cowrt_go(takes_turns, NULL);
  cowrt_alarm_reset(the_alarm, 0, 0);
  cowrt_chan_recv(cowrt_alarm_chan(the_alarm), NULL);
  CHECK_THAT(turns, <=, 64);
}

static void unparks(void *id) { cowrt_unpark(*(cowrt_goroutine *)id); }

static void deadlines_end_parks_and_selects(void) {
  cowrt_goroutine self = cowrt_current();
  start = cowrt_now();
  CHECK(!cowrt_park_until(-1) && !cowrt_park_until(start + SECOND));
  note_the_second(NULL);
  cowrt_timer_start(SECOND, unparks, &self);
  CHECK(cowrt_park_until(INT64_MAX));
  note_the_second(NULL);
  cowrt_unpark(self);
  CHECK(cowrt_park_until(0));
  cowrt_case offer = {cowrt_chan_new(0, 0), "", true};
  CHECK_EQ(cowrt_select(&offer, 1, SECOND, NULL), -1);
  note_the_second(NULL);
  offer.send = false, offer.value = NULL;
  CHECK_EQ(cowrt_select(&offer, 1, 0, NULL), -1);
  CHECK_EVENTS("123");
  CHECK_EQ(cowrt_timer_count(), 0);
}

#ifdef __wasi__
static void sleeps_in_libc(void *second) {
  struct timespec time = {0};
  switch ((intptr_t)second) {
  case 1: CHECK_EQ(usleep(1000000), 0); break;
  case 2: CHECK_EQ(sleep(2), 0); break;
  case 3: CHECK_EQ(poll(NULL, 0, 3000), 0); break;
  case 4:
    clock_gettime(CLOCK_MONOTONIC, &time), time.tv_sec += 4;
    CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL), 0);
  }
  note_the_second(NULL);
}

static void libc_sleeps_block_only_their_goroutine(void) {
  start = cowrt_now();
  for (int second = 4; second > 0; second--) cowrt_go(sleeps_in_libc, WORD(second));
  sleep_until_half_past(4);
  CHECK_EVENTS("1234");
}

static void unless_the_program_says_otherwise(void) {
  cowrt_libc_may_switch(false);
  start = cowrt_now();
  cowrt_go(sleeps_in_libc, WORD(2)), cowrt_go(sleeps_in_libc, WORD(2));
  sleep_until_half_past(4);
  CHECK_EQ(event_count, 2);
  CHECK_EQ(events[1], '4');
}

#define LIBC_CASES \
  CASE(libc_sleeps_block_only_their_goroutine), CASE(unless_the_program_says_otherwise)
#else
#define LIBC_CASES
#endif

static void recovers(UNUSED void *unused) { cowrt_recover(NULL); }
static void selects(void *closing) {
  cowrt_alarm *alarm = cowrt_alarm_new_chan();
  cowrt_alarm_reset(alarm, INT64_MAX / 2, 0), cowrt_defer(recovers, NULL);
  cowrt_select((cowrt_case[]){{cowrt_alarm_chan(alarm), NULL, false}, {closing, "", true}}, 2, -1, NULL);
}
static void selects_in_a_scope(void *closing) { cowrt_scope(selects, closing); }

static void a_select_that_panics_leaves_no_timer(void) {
  cowrt_chan *closing = cowrt_chan_new(0, 0);
  cowrt_goroutine selecting = cowrt_spawn(selects_in_a_scope, closing);
  while (!cowrt_timer_count()) cowrt_yield();
  cowrt_chan_close(closing), cowrt_collect(), cowrt_join(selecting);
  CHECK_EQ(cowrt_timer_count(), 0);
}

CASES(CASE(a_select_that_panics_leaves_no_timer),
      CASE(an_alarm_is_reset_and_stopped), CASE(slow_callbacks_skip_periods),
      CASE(a_stop_wins_over_a_ring_that_is_queued), CASE(a_ticker_drops_what_nobody_takes),
      LARGE_CASE(a_tick_does_not_wait_behind_the_run_queue), CASE(deadlines_end_parks_and_selects),
      CASE(an_alarm_that_is_due_is_ready_in_a_select), CASE(waiters_follow_resets_and_share_a_ticker),
      CASE(a_channel_alarm_lives_only_while_it_or_its_channel_is_reachable), LIBC_CASES)

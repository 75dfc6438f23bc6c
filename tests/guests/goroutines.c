/* Preemption, parking and waking. These hold on any clock: what they bound is a count. */
#include <errno.h>

#include "cases.h"

static volatile int progress;
static volatile bool stop;

static void spin(UNUSED void *unused) {
  while (!stop) progress = 1;
}

NOINLINE static int fib(int n) { return n < 2 || stop ? n : fib(n - 1) + fib(n - 2); }

static void recurse(UNUSED void *unused) { progress = 1, progress = fib(90); }

static void spin_with_two_entries(void *start_in_the_middle) {
  if (start_in_the_middle) goto middle;
  for (;;) {
    progress = 1;
  middle:
    if (stop) return;
  }
}

static void allocate(UNUSED void *unused) {
  for (;;) opaque(cowrt_alloc(16)), progress = 1;
}

/* Main gets here again only if `body` is preempted. It is still running when main returns. */
static void outlast(void (*body)(void *)) {
  cowrt_go(body, &body);
  while (!progress) {
  }
  cowrt_sleep(MILLISECOND);
}

static void a_loop_is_preempted(void) { outlast(spin); }
static void recursion_is_preempted(void) { outlast(recurse); }
static void an_irreducible_loop_is_preempted(void) { outlast(spin_with_two_entries); }
static void an_allocating_loop_is_preempted(void) { outlast(allocate); }

static void count_turns(void *turns) {
  for (;;) ++*(volatile int *)turns;
}

static void spinners_share_the_time(void) {
  static volatile int turns[4];
  for (int i = 0; i < 4; i++) cowrt_go(count_turns, (void *)&turns[i]);
  settle();
  for (int i = 1; i < 4; i++) {
    CHECK_THAT(turns[i], >, turns[0] / 2);
    CHECK_THAT(turns[i], <, turns[0] * 2);
  }
}

static cowrt_goroutine parker;

static void park_for_ever(UNUSED void *unused) {
  for (parker = cowrt_current();; progress++) cowrt_park();
}

static void park_waits_for_unpark(void) {
  cowrt_go(park_for_ever, NULL);
  for (int i = 0; i < 3; i++) {
    settle();
    CHECK_EQ(progress, i);
    CHECK(parker != cowrt_current());
    cowrt_unpark(parker);
  }
}

static void unpark_self_twice(UNUSED void *unused) {
  cowrt_unpark(cowrt_current()), cowrt_unpark(cowrt_current());
  park_for_ever(NULL);
}

static void an_early_unpark_is_kept_once(void) {
  cowrt_go(unpark_self_twice, NULL);
  settle();
  CHECK_EQ(progress, 1);
}

static void note_self(void) { parker = cowrt_current(); }

static void a_stale_handle_wakes_nobody(void) {
  in_goroutine(note_self);
  settle();
  cowrt_goroutine finished = parker;
  cowrt_go(park_for_ever, NULL);
  settle();
  cowrt_unpark(finished);
  settle();
  CHECK_EQ(progress, 0);
}

static void receive_then_park(void *chan) {
  parker = cowrt_current();
  CHECK(cowrt_chan_recv(chan, NULL));
  progress++;
  cowrt_park();
  progress++;
}

static void unpark_does_not_end_another_wait(void) {
  cowrt_chan *chan = cowrt_chan_new(0, 0);
  cowrt_go(receive_then_park, chan);
  settle();
  cowrt_unpark(parker);
  settle();
  CHECK_EQ(progress, 0);
  cowrt_chan_send(chan, "");
  settle();
  CHECK_EQ(progress, 2);
}

static void keep_errno(void *value) {
  errno = (int)(intptr_t)value;
  settle();
  CHECK_EQ(errno, (intptr_t)value);
  progress++;
}

static void each_goroutine_has_its_own_errno(void) {
  for (intptr_t value = 1; value <= 3; value++) cowrt_go(keep_errno, (void *)value);
  while (progress < 3) cowrt_yield();
}

static cowrt_chan *ping, *pong;
static volatile bool asleep;
static volatile int late_trades;

static void echo(UNUSED void *unused) {
  for (;;) cowrt_chan_recv(ping, NULL), cowrt_chan_send(pong, "");
}

/* Its deadline is taken after the sleeper's, so every trade that it counts was really late. */
static void trade_and_count(UNUSED void *unused) {
  for (int64_t deadline = INT64_MAX;;) {
    if (asleep && deadline == INT64_MAX) deadline = cowrt_now() + 10 * MILLISECOND;
    cowrt_chan_send(ping, ""), cowrt_chan_recv(pong, NULL);
    if (cowrt_now() > deadline) late_trades++;
  }
}

static int quantum(void) {
  const char *settings = getenv("COWRT"), *setting = settings ? strstr(settings, "quantum=") : NULL;
  return setting ? atoi(setting + strlen("quantum=")) : 1024;
}

/* While a deadline is far off, some slow paths do not read the clock. A real one can jump then. */
#ifdef VIRTUAL_CLOCK
enum { UNSEEN_QUANTA = 0 };
#else
enum { UNSEEN_QUANTA = 15 };
#endif

static void a_sleeper_wakes_beside_two_traders(void) {
  /* A trade spends at least one poll; then each trader may have one more turn. */
  int most = (1 + UNSEEN_QUANTA) * quantum() + 2;
  ping = cowrt_chan_new(0, 0), pong = cowrt_chan_new(0, 0);
  cowrt_go(echo, NULL), cowrt_go(trade_and_count, NULL);
  asleep = true;
  cowrt_sleep(10 * MILLISECOND);
  CHECK_THAT(late_trades, <=, most);
}

static void relay(UNUSED void *unused) { cowrt_chan_recv(ping, NULL), cowrt_chan_send(pong, ""); }
static void send_ping(UNUSED void *unused) { cowrt_chan_send(ping, ""); }

static void a_pending_timer_is_no_deadlock(void) {
  ping = cowrt_chan_new(0, 0), pong = cowrt_chan_new(0, 0);
  cowrt_go(relay, NULL);
  cowrt_timer_start(10 * MILLISECOND, send_ping, NULL);
  CHECK(cowrt_chan_recv(pong, NULL));
}

static void no_sleep_ends_early(void) {
  static const int64_t durations[] = {INT64_MIN, -1, 0, 1, 999, MILLISECOND, 2500000};
  for (size_t i = 0; i < LENGTH(durations); i++) {
    int64_t before = cowrt_now();
    cowrt_sleep(durations[i]);
    CHECK_THAT(cowrt_now() - before, >=, durations[i] > 0 ? durations[i] : 0);
  }
}

CASES(CASE(a_loop_is_preempted), CASE(recursion_is_preempted),
      CASE(an_irreducible_loop_is_preempted), CASE(an_allocating_loop_is_preempted),
      CASE(spinners_share_the_time), CASE(park_waits_for_unpark),
      CASE(an_early_unpark_is_kept_once), CASE(a_stale_handle_wakes_nobody),
      CASE(unpark_does_not_end_another_wait),
      CASE(each_goroutine_has_its_own_errno), CASE(a_sleeper_wakes_beside_two_traders),
      CASE(a_pending_timer_is_no_deadlock), CASE(no_sleep_ends_early))

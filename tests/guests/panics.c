/* Panic, defer and recover. Each trace is the one that Go's specification asks for. */
#include "events.h"

#define BODY(name) static void name(UNUSED void *arg)

/* Notes the first letter of the message, or '-' if there is nothing to recover. */
BODY(recovers) {
  cowrt_recovered panic;
  note(cowrt_recover(&panic) ? panic.message[0] : '-');
}

BODY(panics) { cowrt_panic(NULL, arg); }

BODY(defers_three) {
  cowrt_defer(recovers, NULL);
  for (int c = '1'; c <= '3'; c++) cowrt_defer(noted, WORD(c));
  note(cowrt_recover(NULL) ? '!' : 'b');
  if (arg) panics(arg);
}

static void calls_run_last_first(void) {
  cowrt_scope(defers_three, NULL);
  cowrt_scope(defers_three, "p");
  CHECK_EVENTS("b321-b321p");
}

BODY(inner) { cowrt_defer(noted, WORD('i')), panics("p"); }

BODY(outer) {
  cowrt_defer(recovers, NULL), cowrt_defer(recovers, NULL);
  cowrt_scope(inner, NULL);
  note('!');
}

static void a_panic_crosses_scopes_and_is_recovered_once(void) {
  cowrt_scope(outer, NULL);
  CHECK_EVENTS("ip-");
}

BODY(panics_twice) {
  cowrt_defer(recovers, NULL), cowrt_defer(panics, "second");
  if (arg) panics("first");
}

static void a_deferred_call_panics(void) {
  cowrt_scope(panics_twice, "");
  cowrt_scope(panics_twice, NULL);
  CHECK_EVENTS("ss");
}

BODY(recovers_in_its_scope) { cowrt_defer(noted, WORD('d')), recovers(NULL); }
BODY(in_one_scope) { cowrt_scope(recovers_in_its_scope, NULL); }
BODY(in_two_scopes) { cowrt_scope(in_one_scope, NULL); }
BODY(guarded) { cowrt_defer(recovers, NULL), arg ? panics(arg) : note('g'); }
BODY(calls_a_guarded_function) { cowrt_scope(guarded, arg); }

BODY(defers_scopes) {
  cowrt_defer(in_one_scope, NULL), cowrt_defer(in_two_scopes, NULL);
  cowrt_defer(calls_a_guarded_function, "q"), cowrt_defer(calls_a_guarded_function, NULL);
  panics("p");
}

static void only_the_deferred_call_itself_recovers(void) {
  cowrt_scope(defers_scopes, NULL);
  CHECK_EVENTS("g-q-dpd");
}

BODY(panics_in_every_call) {
  cowrt_defer(recovers, NULL);
  for (int i = 0; i < 20000; i++) cowrt_defer(panics, i ? "x" : "last");
}

static void a_long_chain_of_panics(void) {
  cowrt_scope(panics_in_every_call, NULL);
  CHECK_EVENTS("l");
}

static _Atomic int sum, finished;
static cowrt_chan *gate;

static int *new_int(int value) {
  int *object = cowrt_alloc(sizeof *object);
  return *object = value, opaque(object);
}

BODY(blocks_then_recovers) {
  cowrt_yield();
  filled(cowrt_alloc(sizeof(int)), 0xEE, sizeof(int));
  cowrt_recovered panic;
  CHECK(cowrt_recover(&panic));
  CHECK_EQ(*(int *)panic.value, *(int *)arg);
}

NOINLINE static int descend(int depth, int index) {
  COWRT_ROOTS(roots, 1);
  char frame[200];
  roots[0] = opaque(frame);
  if (depth == 0) cowrt_panic(new_int(index), NULL);
  if (depth % 5 == 0) cowrt_yield();
  return descend(depth - 1, index) + frame[0];
}

BODY(panics_deep_down) {
  cowrt_defer(blocks_then_recovers, new_int((intptr_t)arg));
  descend(7, (intptr_t)arg);
}

BODY(holds_its_index) {
  COWRT_ROOTS(roots, 1);
  roots[0] = new_int((intptr_t)arg);
  cowrt_root_frame *chain = llvm_gc_root_chain;
  if ((intptr_t)arg % 2) cowrt_scope(panics_deep_down, arg);
  CHECK(llvm_gc_root_chain == chain);
  finished++;
  cowrt_chan_recv(gate, NULL);
  sum += *(int *)roots[0], finished++;
}

static void parked_goroutines_keep_their_roots_after_a_recovery(void) {
  gate = cowrt_chan_new(0, 0);
  for (int i = 0; i < 100; i++) cowrt_go(holds_its_index, WORD(i));
  while (finished < 100) cowrt_yield();
  trample(sizeof(int));
  cowrt_chan_close(gate);
  while (finished < 200) cowrt_yield();
  CHECK_EQ(sum, 4950);
}

static void recoveries_leave_no_stack_behind(void) {
  size_t before = 0;
  for (int i = 0; i < 100000; i++) {
    cowrt_scope(panics_deep_down, WORD(i));
    if (i % 1000 == 0) cowrt_collect();
    if (i == 5000) before = memory_bytes();
  }
  CHECK_EQ(memory_bytes(), before);
}

BODY(sends) { cowrt_defer(recovers, NULL), cowrt_chan_send(arg, ""), note('!'); }
BODY(closes) { cowrt_defer(recovers, NULL), cowrt_chan_close(arg), note('!'); }
BODY(sends_in_a_scope) { cowrt_scope(sends, arg), note('.'); }

static void misuse_of_a_channel_can_be_recovered_from(void) {
  cowrt_chan *chan = cowrt_chan_new(1, 0);
  cowrt_go(sends_in_a_scope, chan);
  settle();
  cowrt_chan_close(chan);
  settle();
  cowrt_scope(sends, chan), cowrt_scope(closes, chan), cowrt_scope(closes, NULL);
  CHECK_EVENTS("s.scc");
}

BODY(exits) {
  cowrt_defer(noted, WORD('e')), cowrt_defer(recovers, NULL);
  if (arg) cowrt_defer(panics, arg);
  cowrt_exit();
}

BODY(exits_in_a_scope) { cowrt_scope(exits, arg), note('!'); }
BODY(just_exits) { note('j'), cowrt_exit(); }

static void an_exit_makes_the_calls_and_cannot_be_stopped(void) {
  cowrt_go(just_exits, NULL), settle();
  cowrt_go(exits_in_a_scope, NULL), settle();
  cowrt_go(exits_in_a_scope, "p"), settle();
  CHECK_EVENTS("j-epe");
}

static volatile int spins;

NOINLINE static void spin(void) {
#pragma nounroll
  for (int i = 0; i < 3000; i++) spins++;
}

static void a_region_puts_a_switch_off_until_its_end(void) {
  cowrt_preempt_disable(), cowrt_preempt_disable();
  cowrt_go(noted, WORD('g'));
  spin(), cowrt_collect();
  cowrt_preempt_enable();
  spin(), note('r');
  cowrt_preempt_enable();
  CHECK_EVENTS("rg");
}

BODY(spins_until_noted) {
  while (*(volatile size_t *)&event_count == 0) spins++;
  note('s');
}

static void a_region_is_the_goroutines_own(void) {
  cowrt_preempt_disable();
  cowrt_go(spins_until_noted, NULL);
  cowrt_yield();
  note('m');
  cowrt_preempt_enable();
  settle();
  CHECK_EVENTS("ms");
}

COWRT_NOSPLIT static void starts_then_spins(void) {
  cowrt_go(noted, WORD('g'));
#pragma nounroll
  for (int i = 0; i < 3000; i++) spins++;
  note('n');
}

static void a_nosplit_function_is_not_preempted(void) {
  starts_then_spins(), settle();
  CHECK_EVENTS("ng");
}

CASES(CASE(calls_run_last_first), CASE(a_panic_crosses_scopes_and_is_recovered_once),
      CASE(a_deferred_call_panics), CASE(only_the_deferred_call_itself_recovers),
      LARGE_CASE(a_long_chain_of_panics), CASE(parked_goroutines_keep_their_roots_after_a_recovery),
      LARGE_CASE(recoveries_leave_no_stack_behind), CASE(misuse_of_a_channel_can_be_recovered_from),
      CASE(an_exit_makes_the_calls_and_cannot_be_stopped),
      CASE(a_region_puts_a_switch_off_until_its_end), CASE(a_region_is_the_goroutines_own),
      CASE(a_nosplit_function_is_not_preempted))

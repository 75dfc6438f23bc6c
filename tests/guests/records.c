/* Deferred calls whose records lie in frames. */
#include <setjmp.h>

#include "events.h"

typedef void body(void *);

/* As a compiler would emit a function that defers `call(name)`, and then calls `inner`. */
NOINLINE static void deferring(body *call, int name, body *inner) {
  cowrt_deferred record;
  cowrt_defer_push(&record, call, WORD(name));
  if (inner) inner(NULL);
  cowrt_defer_pop(&record, call);
}

static void panics(UNUSED void *unused) { cowrt_panic(WORD(7), NULL); }
static void exits(UNUSED void *unused) { cowrt_exit(); }
static void recovers(void *name) { note(cowrt_recover(NULL) ? (intptr_t)name : '-'); }

static void b_then_nothing(UNUSED void *unused) { deferring(noted, 'b', NULL), note('.'); }

static void a_return_makes_each_call_once(void) {
  deferring(noted, 'a', b_then_nothing);
  CHECK_EVENTS("b.a");
  CHECK(!cowrt_roots_save());
}

static void c_then_panics(UNUSED void *unused) { deferring(noted, 'c', panics); }
static void defers_both_ways(UNUSED void *unused) {
  cowrt_defer(noted, WORD('s'));
  deferring(noted, 'b', c_then_panics);
}
static void in_a_scope(UNUSED void *unused) { cowrt_scope(defers_both_ways, NULL); }
static void around_a_scope(UNUSED void *unused) {
  cowrt_defer(recovers, WORD('r'));
  deferring(noted, 'a', in_a_scope);
}
static void recovered_inside(UNUSED void *unused) { cowrt_scope(around_a_scope, NULL), note('.'); }

static void a_panic_makes_them_in_order_with_those_of_scopes(void) {
  deferring(noted, 'z', recovered_inside);
  CHECK_EVENTS("cbsar.z");
}

static void has_three(UNUSED void *unused) {
  cowrt_deferred first, second, third;
  cowrt_defer(noted, WORD('s'));
  cowrt_defer_push(&first, recovers, WORD('!'));
  cowrt_defer_push(&second, recovers, WORD('r'));
  cowrt_defer_push(&third, panics, NULL);
  panics(NULL);
}

static void the_body_of_a_scope_recovers_by_one(void) {
  cowrt_scope(has_three, NULL);
  CHECK_EVENTS("r-s");
  CHECK(!cowrt_roots_save());
}

static void calls_a_function_that_tries(UNUSED void *unused) { deferring(recovers, '!', NULL), recovers(WORD('r')); }
static void panics_under_that(UNUSED void *unused) { deferring(calls_a_function_that_tries, 0, panics); }

static void a_call_that_a_return_makes_cannot_recover(void) {
  cowrt_scope(panics_under_that, NULL);
  CHECK_EVENTS("-r");
}

static void c_then_exits(UNUSED void *unused) { deferring(recovers, '!', exits); }
static void exits_under_two(UNUSED void *unused) { deferring(noted, 'a', c_then_exits), note('!'); }

static void an_exit_makes_them_with_no_scope(void) {
  cowrt_join(cowrt_spawn(exits_under_two, NULL));
  CHECK_EVENTS("-a");
}

static void panics_in_an_exit(UNUSED void *unused) { deferring(panics, 0, exits); }
static void recovers_from_that(UNUSED void *unused) { deferring(recovers, 'r', panics_in_an_exit); }
static void goes_on_after_a_scope(UNUSED void *unused) { cowrt_scope(recovers_from_that, NULL), note('!'); }

static void a_recovery_does_not_stop_an_exit(void) {
  cowrt_join(cowrt_spawn(goes_on_after_a_scope, NULL));
  CHECK_EVENTS("r");
}

static jmp_buf landing;
static void jumps(UNUSED void *unused) { longjmp(landing, 1); }
static void jumps_then_panics(UNUSED void *unused) {
  cowrt_defer(recovers, WORD('r'));
  if (!setjmp(landing)) deferring(noted, '!', jumps);
  panics(NULL);
}

static void a_jump_drops_them(void) {
  cowrt_scope(jumps_then_panics, NULL);
  CHECK_EVENTS("r");
}

static int made;
static void counts(UNUSED void *unused) { made++; }
static void descends(UNUSED void *unused) {
  static int depth;
  deferring(counts, 0, ++depth < 200000 ? descends : panics);
}
static void descends_in_a_scope(UNUSED void *unused) { deferring(recovers, 'r', descends); }

static void a_panic_passes_many(void) {
  cowrt_scope(descends_in_a_scope, NULL);
  CHECK_EQ(made, 200000);
}

CASES(CASE(a_return_makes_each_call_once), CASE(a_panic_makes_them_in_order_with_those_of_scopes),
      CASE(the_body_of_a_scope_recovers_by_one), CASE(a_call_that_a_return_makes_cannot_recover),
      CASE(an_exit_makes_them_with_no_scope), CASE(a_recovery_does_not_stop_an_exit), CASE(a_jump_drops_them),
      LARGE_CASE(a_panic_passes_many))

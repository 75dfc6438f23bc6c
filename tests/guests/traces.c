/* Cases that end with a stack trace. A test finds a line by the name in its comment. */
#include "cases.h"

static volatile int sink;

NOINLINE static void innermost(void) {
  cowrt_sleep(1);
  if (!sink) cowrt_panic(NULL, "it broke"); /* the panic */
  sink++;
}

NOINLINE static void recursive(int depth) {
  if (depth) recursive(depth - 1); /* the recursion */
  else innermost();                /* the last call */
  sink++;
}

static void says_so(void *text) { cowrt_yield(), fputs(text, stdout), fflush(stdout); }
static void panics_again(UNUSED void *unused) { cowrt_panic((void *)0xbad, NULL); }

static void body(void *deferred) {
  cowrt_defer(deferred, "deferred");
  recursive(1000); /* the first call */
  sink++;
}

static void unrecovered(void) { cowrt_scope(body, says_so); }
static void twice(void) { cowrt_scope(body, panics_again); }
static void without_a_scope(void) { recursive(0); }

NOINLINE static void traps(void) {
  cowrt_sleep(1);
  sink++;
  if (sink) __builtin_trap(); /* the trap */
  sink++;
}

NOINLINE static void closes_null(void) {
  cowrt_chan_close(NULL); /* the close */
  sink++;
}

NOINLINE static void pong(void);

NOINLINE static void ping(void) {
  if (sink >= 0) pong();
  sink++;
}

NOINLINE static void pong(void) { ping(), sink--; }

static char *neighbour;

static void check_the_neighbour(void) { CHECK(all_bytes_are(neighbour, 7, MIB)); }

NOINLINE static void big_frames(void) {
  char frame[128 * KIB];
  filled(frame, 0xEE, sizeof frame);
  check_the_neighbour();
  cowrt_sleep(1);
  if (sink >= 0) big_frames();
  sink++;
}

static void overflows_beside_a_neighbour(void) { neighbour = new_filled(7, MIB), big_frames(); }

static const char *text_of(void *value) {
  CHECK(value != (void *)3);
  char *text = cowrt_alloc_noscan(20);
  sprintf(text, "number %d", (int)(intptr_t)value);
  cowrt_collect();
  return text;
}

static void panics_with(void *value) { cowrt_panic(value, NULL); }
static void recovers_quietly(UNUSED void *unused) { cowrt_recover(NULL); }
static void panics_unseen(UNUSED void *unused) { cowrt_defer(recovers_quietly, NULL), panics_with((void *)3); }
static void panics_twice(UNUSED void *unused) { cowrt_defer(panics_with, (void *)2), panics_with((void *)1); }

static void described(void) {
  cowrt_on_unrecovered_panic(text_of);
  cowrt_scope(panics_unseen, NULL), cowrt_scope(panics_twice, NULL);
}

CASES(CASE(described),
      CASE(unrecovered), CASE(twice), CASE(without_a_scope), CASE(traps), CASE(closes_null),
      CASE(ping), CASE(overflows_beside_a_neighbour))

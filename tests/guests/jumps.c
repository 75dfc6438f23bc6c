/* Scopes beside a longjmp, which is an exception. */
#include <setjmp.h>

#include "events.h"

static jmp_buf landing;

static void jumps(void *value) {
  COWRT_ROOTS(roots, 1);
  roots[0] = cowrt_alloc(8);
  cowrt_yield();
  longjmp(landing, (intptr_t)value);
}

static void recovers(UNUSED void *unused) { note(cowrt_recover(NULL) ? 'r' : '-'); }

static void defers_then_jumps(void *value) { cowrt_defer(noted, WORD('!')), jumps(value); }

static void jumps_while_panicking(void *value) {
  cowrt_defer(noted, WORD('!')), cowrt_defer(jumps, value);
  cowrt_panic(NULL, "left behind");
}

static void lands(void *body) {
  COWRT_ROOTS(roots, 1);
  roots[0] = new_filled(7, 8);
  cowrt_root_frame *chain = llvm_gc_root_chain;
  cowrt_defer(recovers, NULL);
  switch (setjmp(landing)) {
  case 0: cowrt_yield(), cowrt_scope(body, WORD(5)), note('!'); break;
  case 5: cowrt_yield(), note('5');
  }
  CHECK(llvm_gc_root_chain == chain);
  trample(8);
  CHECK(all_bytes_are(roots[0], 7, 8));
  cowrt_defer(noted, WORD('d'));
}

static void a_jump_leaves_a_scope(void) {
  cowrt_scope(lands, defers_then_jumps);
  CHECK_EVENTS("5d-");
}

static void a_jump_leaves_a_panic(void) {
  cowrt_scope(lands, jumps_while_panicking);
  CHECK_EVENTS("5d-");
}

CASES(CASE(a_jump_leaves_a_scope), CASE(a_jump_leaves_a_panic))

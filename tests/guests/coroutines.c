/* Coroutines, joining, and what each goroutine has its own of. */
#include "events.h"

static cowrt_goroutine first, second, third;

static void innermost(UNUSED void *unused) {
  note('c'), cowrt_coro_switch(second);
  note('C');
}

static void middle(UNUSED void *unused) {
  CHECK_EQ(cowrt_current(), second);
  note('b'), cowrt_coro_switch(third);
  note('b'), cowrt_sleep(1), cowrt_coro_switch(first);
  note('b'), cowrt_coro_switch(third);
  note('B');
}

static void control_goes_where_it_is_sent(void) {
  first = cowrt_current();
  second = cowrt_coro_new(middle, NULL), third = cowrt_coro_new(innermost, NULL);
  settle(), cowrt_coro_switch(first);
  note('a'), cowrt_coro_switch(second);
  note('a'), cowrt_coro_switch(second);
  CHECK_EVENTS("abcbabCB");
  CHECK_EQ(cowrt_goroutine_count(), 1);
}

static void holds(void *object) {
  cowrt_coro_switch(first);
  CHECK(all_bytes_are(object, 7, MIB));
  cowrt_coro_switch(first);
  opaque(object), note('!');
}

static void makes_a_holder(void) { second = cowrt_coro_new(holds, new_filled(7, MIB)); }
static void joins_second(void *name) { cowrt_join(second), noted(name); }

static void a_coroutine_is_a_root_until_it_is_destroyed(void) {
  first = cowrt_current();
  in_goroutine(makes_a_holder);
  cowrt_go(joins_second, WORD('j'));
  for (int i = 0; i < 2; i++) {
    CHECK_THAT(live_bytes_now(), >=, MIB);
    cowrt_coro_switch(second);
  }
  settle(), note('.'), cowrt_coro_destroy(second), settle();
  CHECK_EVENTS(".j");
  CHECK_THAT(live_bytes_now(), <, MIB);
}

static void parks(UNUSED void *unused) { cowrt_park(), note('p'); }

static void all_joiners_wake_at_the_end(void) {
  second = cowrt_spawn(parks, NULL);
  cowrt_go(joins_second, WORD('j')), cowrt_go(joins_second, WORD('j')), settle();
  note('.'), cowrt_unpark(second), cowrt_join(second), settle();
  joins_second(WORD('m'));
  CHECK_EVENTS(".pjjm");
}

static struct {
  void *object;
  char tag[3];
} __attribute__((packed, aligned(4))) own = {NULL, "ab"};

static void has_its_own(void *number) {
  int mark = (intptr_t)number;
  CHECK(!cowrt_local_get() && !own.object && strcmp(own.tag, "ab") == 0);
  cowrt_local_set(new_filled(mark, 48));
  own.object = new_filled(mark + 100, 48), own.tag[2] = mark;
  cowrt_yield(), trample(48), cowrt_yield();
  CHECK(all_bytes_are(cowrt_local_get(), mark, 48) && all_bytes_are(own.object, mark + 100, 48));
  CHECK_EQ(own.tag[2], mark);
}

static void the_slot_and_swapped_globals_are_private_roots(void) {
  cowrt_swap_global(&own, sizeof own.object + sizeof own.tag);
  own.tag[0] = 'm';
  cowrt_goroutine ids[4];
  for (int i = 0; i < 4; i++) ids[i] = cowrt_spawn(has_its_own, WORD(i + 1));
  for (int i = 0; i < 4; i++) cowrt_join(ids[i]);
  CHECK(!cowrt_local_get() && !own.object && own.tag[0] == 'm');
}

static cowrt_wait_group parked, released;

static void waits_at(void *gate) {
  cowrt_wait_group_add(&parked, -1);
  cowrt_chan_recv(gate, &(int){0});
  cowrt_wait_group_add(&released, -1);
}

static void park_and_release(int count) {
  cowrt_chan *gate = cowrt_chan_new(sizeof(int), 0);
  cowrt_wait_group_add(&parked, count), cowrt_wait_group_add(&released, count);
  for (int i = 0; i < count; i++) cowrt_go(waits_at, gate);
  cowrt_wait_group_wait(&parked);
  CHECK_EQ(cowrt_goroutine_count(), count + 1);
  cowrt_chan_close(gate);
  cowrt_wait_group_wait(&released), settle();
}

static void rounds_of_goroutines_reuse_their_pages(void) {
  park_and_release(100000);
  size_t after_one = memory_bytes();
  for (int round = 1; round < 5; round++) park_and_release(100000);
  CHECK_EQ(memory_bytes(), after_one);
}

static void a_million_fit(void) {
  park_and_release(1000000);
  CHECK_THAT(memory_bytes(), <, 128000000 * sizeof(void *));
}

static void yields_once(UNUSED void *unused) { cowrt_coro_switch(first); }
static void starts_it(UNUSED void *unused) { first = cowrt_current(), cowrt_coro_switch(second); }
static void resumes_it(UNUSED void *unused) { cowrt_coro_switch(second), note('r'); }

static void a_coroutine_whose_starter_is_gone_ends_to_its_resumer(void) {
  second = cowrt_coro_new(yields_once, NULL);
  cowrt_join(cowrt_spawn(starts_it, NULL));
  resumes_it(NULL);
  CHECK_EVENTS("r");
}

static void and_any_coroutine_can_be_made_to(void) {
  cowrt_coro_end_to_resumer(second = cowrt_coro_new(yields_once, NULL));
  starts_it(NULL);
  cowrt_join(cowrt_spawn(resumes_it, NULL));
  CHECK_EVENTS("r");
}

static cowrt_goroutine original;
static void yields_twice(UNUSED void *unused) { cowrt_coro_switch(original), cowrt_coro_switch(first); }
static void only_resumes(UNUSED void *unused) { cowrt_coro_switch(second); }

static void even_one_that_once_switched_past_its_resumer(void) {
  original = cowrt_current();
  cowrt_coro_end_to_resumer(second = cowrt_coro_new(yields_twice, NULL));
  cowrt_goroutine outer = cowrt_coro_new(only_resumes, NULL);
  cowrt_coro_switch(outer), cowrt_coro_destroy(outer);
  cowrt_join(cowrt_spawn(starts_it, NULL));
  resumes_it(NULL);
  CHECK_EVENTS("r");
}

CASES(CASE(even_one_that_once_switched_past_its_resumer),
      CASE(a_coroutine_whose_starter_is_gone_ends_to_its_resumer), CASE(and_any_coroutine_can_be_made_to),
      CASE(control_goes_where_it_is_sent), CASE(a_coroutine_is_a_root_until_it_is_destroyed),
      CASE(all_joiners_wake_at_the_end), CASE(the_slot_and_swapped_globals_are_private_roots),
      LARGE_CASE(rounds_of_goroutines_reuse_their_pages), LARGE_CASE(a_million_fit))

/* An object that has one holder survives, and is freed once that holder is gone. */
#include "cases.h"

/* Far more than all else that a case keeps, so that the live bytes show whether it is there. */
enum { SIZE = 20000, MARK = 0x5A };

static void *new_prize(void) { return new_filled(MARK, SIZE); }

static int prizes_seen;

static void check_prize(void *prize) {
  CHECK(all_bytes_are(prize, MARK, SIZE));
  prizes_seen++;
}

static void trample_prize(void) { trample(SIZE); }

static void expect_held(void) {
  in_goroutine(trample_prize);
  CHECK_THAT(live_bytes_now(), >=, SIZE);
}

static void expect_freed(void) { CHECK_THAT(live_bytes_now(), <, SIZE); }

/* `release` checks the prize, then does away with its holder. */
static void survives_until_released(void (*hold)(void), void (*release)(void)) {
  in_goroutine(hold);
  expect_held();
  in_goroutine(release);
  CHECK_EQ(prizes_seen, 1);
  expect_freed();
}

/* An address in a form that no scan can recognise, as if only the host knew it. */
static volatile uintptr_t disguised;
static void *disguise(void *pointer) { return disguised = ~(uintptr_t)pointer, pointer; }
static void **revealed(void) { return (void **)~disguised; }

static void *volatile global;
static void set_global(void) { global = new_prize(); }
static void clear_global(void) { check_prize(global), global = NULL; }
static void a_global(void) { survives_until_released(set_global, clear_global); }

static void pin_parent(void) {
  void **parent = disguise(cowrt_alloc(sizeof *parent));
  cowrt_pin(parent);
  *parent = new_prize();
}
static void unpin_parent(void) { check_prize(*revealed()), cowrt_unpin(revealed()); }
static void a_pinned_parent(void) { survives_until_released(pin_parent, unpin_parent); }

static void pin_again(void) { cowrt_pin(revealed()); }
static void unpin_once(void) { cowrt_unpin(revealed()); }

static void the_last_of_many_pins(void) {
  in_goroutine(pin_parent);
  for (int i = 0; i < 300; i++) in_goroutine(pin_again);
  for (int i = 0; i < 299; i++) in_goroutine(unpin_once);
  survives_until_released(unpin_once, unpin_parent);
}

static cowrt_chan *volatile chan;

static void send_prize(UNUSED void *unused) {
  void *prize = new_prize();
  cowrt_chan_send(chan, &prize);
}

static void receive_prize(void) {
  void *prize;
  CHECK(cowrt_chan_recv(chan, &prize));
  check_prize(prize);
  settle();
}

static void fill_buffer(void) { chan = cowrt_chan_new(sizeof(void *), 4), send_prize(NULL); }
static void a_channel_buffer(void) { survives_until_released(fill_buffer, receive_prize); }

static void a_channel_that_is_dropped(void) {
  in_goroutine(fill_buffer);
  expect_held();
  chan = NULL;
  expect_freed();
}

static void block_sender(void) {
  chan = cowrt_chan_new(sizeof(void *), 0);
  cowrt_go(send_prize, NULL);
  settle();
}
static void a_blocked_sender(void) { survives_until_released(block_sender, receive_prize); }

static void receive_prize_later(UNUSED void *unused) { receive_prize(); }

static void hand_over(void) { send_prize(NULL); }

static void a_receiver_that_has_not_run_since(void) {
  chan = cowrt_chan_new(sizeof(void *), 0);
  cowrt_go(receive_prize_later, NULL);
  settle();
  in_goroutine(hand_over);
  trample_prize();
  while (!prizes_seen) settle();
}

static cowrt_timer timer;

static void start_far_timer(void) {
  timer = cowrt_timer_start(INT64_MAX / 2, check_prize, disguise(new_prize()));
}
static void stop_timer(void) {
  check_prize(revealed());
  CHECK(cowrt_timer_stop(timer));
}
static void a_timer_until_stopped(void) { survives_until_released(start_far_timer, stop_timer); }

static void start_near_timer(void) {
  cowrt_timer_start(20 * MILLISECOND, check_prize, new_prize());
}

static void a_timer_until_it_fires(void) {
  in_goroutine(start_near_timer);
  in_goroutine(trample_prize);
  while (!prizes_seen) cowrt_sleep(MILLISECOND);
  settle();
  expect_freed();
}

NOINLINE static void spawn_with_prize(void) { cowrt_go(check_prize, new_prize()); }
static void spawn_then_trample(void) { spawn_with_prize(), trample_prize(); }

static void a_goroutine_not_yet_started(void) {
  in_goroutine(spawn_then_trample);
  settle();
  CHECK_EQ(prizes_seen, 1);
  expect_freed();
}

static void store_in_malloc(void) { *(void **)disguise(malloc(40)) = new_prize(); }
static void free_holder(void) { check_prize(*revealed()), free(revealed()); }
static void memory_from_malloc(void) { survives_until_released(store_in_malloc, free_holder); }

static void store_then_realloc(void) {
  store_in_malloc();
  disguise(realloc(revealed(), 3 * PAGE));
}
static void memory_from_realloc(void) { survives_until_released(store_then_realloc, free_holder); }

/* The range is a page that cowrt does not own, and the prize is in its last word. */
enum { LAST_WORD = PAGE / sizeof(void *) - 1 };

static void store_in_range(void) {
  void **page = disguise((void *)(__builtin_wasm_memory_grow(0, 1) * PAGE));
  cowrt_add_roots(page, PAGE);
  page[LAST_WORD] = new_prize();
}
static void remove_range(void) {
  check_prize(revealed()[LAST_WORD]);
  cowrt_remove_roots(revealed());
}
static void a_registered_range(void) { survives_until_released(store_in_range, remove_range); }

static void store_in_noscan(void) { *(void **)(global = cowrt_alloc_noscan(8)) = new_prize(); }

static void not_a_pointer_free_object(void) {
  in_goroutine(store_in_noscan);
  expect_freed();
}

static void make_cycle(void) {
  void **first = cowrt_alloc(SIZE), **second = cowrt_alloc(SIZE);
  *first = second, *second = opaque(first);
}

static void not_a_cycle(void) {
  in_goroutine(make_cycle);
  expect_freed();
}

static void malloc_and_forget(void) { disguise(filled(malloc(KIB), MARK, KIB)); }

static void churn_beside_forgotten_malloc(size_t size) {
  in_goroutine(malloc_and_forget);
  for (size_t churned = 0; churned < 64 * MIB; churned += size + KIB) {
    new_filled(0xEE, size);
    free(filled(malloc(KIB), 0xEE, KIB));
  }
  CHECK_THAT(stats_now().collections + stats_now().minor_collections, >, 0);
  CHECK(all_bytes_are(revealed(), MARK, KIB));
}

static void forgotten_malloc_outlives_big_garbage(void) { churn_beside_forgotten_malloc(60000); }
static void forgotten_malloc_outlives_its_own_size(void) { churn_beside_forgotten_malloc(KIB); }

CASES(CASE(a_global), CASE(a_pinned_parent), CASE(the_last_of_many_pins), CASE(a_channel_buffer),
      CASE(a_channel_that_is_dropped), CASE(a_blocked_sender),
      CASE(a_receiver_that_has_not_run_since), CASE(a_timer_until_stopped),
      CASE(a_timer_until_it_fires), CASE(a_goroutine_not_yet_started), CASE(memory_from_malloc),
      CASE(memory_from_realloc), CASE(a_registered_range), CASE(not_a_pointer_free_object),
      CASE(not_a_cycle), CASE(forgotten_malloc_outlives_big_garbage),
      LARGE_CASE(forgotten_malloc_outlives_its_own_size))

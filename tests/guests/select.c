/* Select, beyond what the generated programs try. */
#include "events.h"

static cowrt_chan *a, *b;

static void the_choice_is_fair(void) {
  cowrt_chan *ready = cowrt_chan_new(0, 0), *never = cowrt_chan_new(0, 0);
  cowrt_chan_close(ready);
  cowrt_case cases[] = {{ready, 0, 0}, {never, 0, 0}, {NULL, 0, 0}, {ready, 0, 0}, {ready, 0, 0}};
  int counts[5] = {0};
  for (int i = 0; i < 30000; i++) counts[cowrt_select(cases, 5, COWRT_FOREVER, NULL)]++;
  CHECK_EQ(counts[1] + counts[2], 0);
  for (int i = 0; i < 5; i += i ? 1 : 3) CHECK_THAT(abs(counts[i] - 10000), <, 400);
}

static void no_case_at_all(void) {
  bool ok = true;
  CHECK_EQ(cowrt_select(NULL, 0, 0, &ok), -1);
  CHECK(!ok);
  CHECK_EQ(cowrt_select(NULL, 0, 1000, NULL), -1);
  CHECK_EQ(cowrt_chan_len(NULL) + cowrt_chan_cap(NULL), 0);
  CHECK_EQ(cowrt_chan_cap(cowrt_chan_new(3, 7)), 7);
}

static void send_many(UNUSED void *unused) {
  for (int i = 0; i < 100000; i++) cowrt_yield(), cowrt_chan_send(a, &i);
}

static void won_timeouts_leave_nothing(void) {
  a = cowrt_chan_new(sizeof(int), 0), b = cowrt_chan_new(sizeof(int), 0);
  cowrt_goroutine sender = cowrt_spawn(send_many, NULL);
  for (int i = 0, value; i < 100000; i++) {
    cowrt_case cases[] = {{b, &value, false}, {a, &value, false}};
    CHECK_EQ(cowrt_select(cases, 2, 3600000LL * MILLISECOND, NULL), 1);
    CHECK_EQ(value, i);
  }
  cowrt_join(sender);
  CHECK_EQ(cowrt_timer_count(), 0);
  CHECK_EQ(cowrt_select(&(cowrt_case){b, &(int){0}, true}, 1, 0, NULL), -1);
  CHECK_THAT(memory_bytes(), <, 8 * MIB);
}

static void waits_on_both(void *name) {
  cowrt_select((cowrt_case[]){{a, 0, 0}, {b, 0, 0}}, 2, COWRT_FOREVER, NULL), noted(name);
}

static void waits_on_a(void *name) { cowrt_chan_recv(a, NULL), noted(name); }

static void a_select_leaves_any_place_in_a_queue(void) {
  a = cowrt_chan_new(0, 0), b = cowrt_chan_new(0, 0);
  for (const char *name = "A1BC2D"; *name; name++)
    cowrt_go(*name > '9' ? waits_on_both : waits_on_a, WORD(*name)), settle();
  for (int i = 0; i < 4; i++) cowrt_chan_send(b, ""), settle();
  cowrt_go(waits_on_a, WORD('3')), settle();
  for (int i = 0; i < 3; i++) cowrt_chan_send(a, ""), settle();
  CHECK_EVENTS("ABCD123");
}

typedef struct {
  char padding[1000];
  void *object;
} large;

/* Only the cases lead to the object, and only the waiters to the cases' memory. */
static void offers_an_object(UNUSED void *unused) {
  large *value = cowrt_alloc_noscan(sizeof *value);
  cowrt_case *cases = cowrt_alloc_noscan(2 * sizeof *cases);
  cowrt_pin(value);
  cases[1] = (cowrt_case){a, value, true};
  void *object = new_filled(7, 64);
  cowrt_pin(object), value->object = object;
  cowrt_preempt_disable();
  cowrt_unpin(object), cowrt_unpin(value);
  cowrt_select(cases, 2, COWRT_FOREVER, NULL);
}

static void an_offered_value_is_a_root(void) {
  a = cowrt_chan_new(sizeof(large), 0);
  cowrt_go(offers_an_object, NULL), settle();
  trample(64), trample(sizeof(large));
  large got;
  bool ok;
  CHECK_EQ(cowrt_select(&(cowrt_case){a, &got, false}, 1, COWRT_FOREVER, &ok), 0);
  CHECK(ok && all_bytes_are(got.object, 7, 64));
}

CASES(LARGE_CASE(the_choice_is_fair), CASE(no_case_at_all), LARGE_CASE(won_timeouts_leave_nothing),
      CASE(a_select_leaves_any_place_in_a_queue), CASE(an_offered_value_is_a_root))

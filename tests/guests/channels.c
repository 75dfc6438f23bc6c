/* Channels mean what they do in Go. */
#include "cases.h"

static cowrt_chan *chan;
static volatile int progress;

static void send_int(int value) { cowrt_chan_send(chan, &value); }

static int receive_int(void) {
  int value;
  CHECK(cowrt_chan_recv(chan, &value));
  return value;
}

static void send_ten(UNUSED void *unused) {
  for (int i = 0; i < 10; i++) send_int(i), progress++;
}

static void a_sender_runs_ahead_by_the_capacity(void) {
  for (int capacity = 0; capacity <= 4; capacity++) {
    chan = cowrt_chan_new(sizeof(int), capacity), progress = 0;
    cowrt_go(send_ten, NULL);
    for (int i = 0; i < 10; i++) {
      settle();
      CHECK_EQ(progress, i + capacity < 10 ? i + capacity : 10);
      CHECK_EQ(receive_int(), i);
    }
    settle();
  }
}

static void send_argument(void *value) { send_int((int)(intptr_t)value); }

static void blocked_senders_go_in_order(void) {
  for (int capacity = 0; capacity <= 2; capacity++) {
    chan = cowrt_chan_new(sizeof(int), capacity);
    for (intptr_t i = 0; i < 6; i++) cowrt_go(send_argument, (void *)i), settle();
    for (int i = 0; i < 6; i++) CHECK_EQ(receive_int(), i);
  }
}

static void receive_into(void *slot) { *(int *)slot = receive_int(); }

static void blocked_receivers_go_in_order(void) {
  int slots[5];
  chan = cowrt_chan_new(sizeof(int), 3);
  for (int i = 0; i < 5; i++) cowrt_go(receive_into, &slots[i]), settle();
  for (int i = 0; i < 5; i++) send_int(i);
  settle();
  for (int i = 0; i < 5; i++) CHECK_EQ(slots[i], i);
}

static void expect_closed(UNUSED void *unused) {
  int value = 7;
  CHECK(!cowrt_chan_recv(chan, &value));
  CHECK_EQ(value, 0);
  progress++;
}

static void a_closed_channel_drains_then_gives_zeros(void) {
  chan = cowrt_chan_new(sizeof(int), 3);
  send_int(1), send_int(2);
  cowrt_chan_close(chan);
  CHECK_EQ(receive_int(), 1);
  CHECK_EQ(receive_int(), 2);
  expect_closed(NULL), expect_closed(NULL);
  CHECK(!cowrt_chan_recv(chan, NULL));
}

static void closing_wakes_every_receiver(void) {
  chan = cowrt_chan_new(sizeof(int), 0);
  for (int i = 0; i < 20; i++) cowrt_go(expect_closed, NULL);
  settle();
  CHECK_EQ(progress, 0);
  cowrt_chan_close(chan);
  settle();
  CHECK_EQ(progress, 20);
}

static void a_null_out_drops_the_value(void) {
  for (int capacity = 0; capacity <= 1; capacity++) {
    chan = cowrt_chan_new(sizeof(int), capacity);
    cowrt_go(send_ten, NULL);
    for (int i = 0; i < 10; i += 2) {
      CHECK(cowrt_chan_recv(chan, NULL));
      CHECK_EQ(receive_int(), i + 1);
    }
  }
}

static void a_null_channel_blocks_for_ever(void) {
  cowrt_go(send_ten, NULL), cowrt_go(expect_closed, NULL);
  settle();
  cowrt_sleep(MILLISECOND);
  CHECK_EQ(progress, 0);
}

static size_t element_size;

static void send_patterns(UNUSED void *unused) {
  char element[element_size + 1];
  /* Starts at an odd address. It is overwritten as soon as the send returns. */
  for (int i = 1; i <= 7; i++) cowrt_chan_send(chan, filled(element + 1, i, element_size));
  cowrt_chan_close(chan);
}

static void elements_of_any_size_are_copied_exactly(void) {
  static const size_t sizes[] = {0, 1, 2, 3, 4, 5, 8, 12, 16, 17, 100, 70000};
  for (size_t i = 0; i < 2 * LENGTH(sizes); i++) {
    element_size = sizes[i / 2];
    chan = cowrt_chan_new(element_size, i % 2 * 3);
    cowrt_go(send_patterns, NULL);
    char *guarded = new_filled(0x77, element_size + 2);
    for (int pattern = 1; pattern <= 8; pattern++) {
      CHECK_EQ(cowrt_chan_recv(chan, guarded + 1), pattern < 8);
      CHECK(all_bytes_are(guarded + 1, pattern % 8, element_size));
      CHECK(guarded[0] == 0x77 && guarded[element_size + 1] == 0x77);
    }
  }
}

static void answer_on_the_channel_received(UNUSED void *unused) {
  for (cowrt_chan *reply; cowrt_chan_recv(chan, &reply);) {
    char *answer = new_filled(7, 40);
    cowrt_chan_send(reply, &answer);
  }
}

static void channels_and_objects_travel_on_channels(void) {
  chan = cowrt_chan_new(sizeof(cowrt_chan *), 1);
  cowrt_go(answer_on_the_channel_received, NULL);
  for (int i = 0; i < 10; i++) {
    cowrt_chan *reply = cowrt_chan_new(sizeof(char *), i % 2);
    cowrt_chan_send(chan, &reply);
    trample(40);
    char *answer;
    cowrt_chan_recv(reply, &answer);
    CHECK(all_bytes_are(answer, 7, 40));
  }
}

static void wait_on_a_private_channel(UNUSED void *unused) {
  cowrt_chan_recv(cowrt_chan_new(sizeof(int), 0), NULL);
  progress++;
}

static void a_channel_that_only_its_waiter_knows(void) {
  cowrt_go(wait_on_a_private_channel, NULL);
  settle();
  cowrt_collect();
  for (int i = 0; i < 100; i++) cowrt_chan_close(cowrt_chan_new(sizeof(int), 0));
  settle();
  CHECK_EQ(progress, 0);
}

enum { PRODUCERS = 5, EACH = 40 };
static int deliveries[PRODUCERS * EACH];

static void produce(void *index) {
  for (int i = 0; i < EACH; i++) send_int((int)(intptr_t)index * EACH + i);
}

static void consume(UNUSED void *unused) {
  for (int value; cowrt_chan_recv(chan, &value); progress++) deliveries[value]++;
}

static void many_to_many_delivers_each_value_once(void) {
  chan = cowrt_chan_new(sizeof(int), 2);
  for (intptr_t i = 0; i < PRODUCERS; i++) cowrt_go(produce, (void *)i), cowrt_go(consume, NULL);
  while (progress < PRODUCERS * EACH) cowrt_yield();
  for (size_t i = 0; i < LENGTH(deliveries); i++) CHECK_EQ(deliveries[i], 1);
}

CASES(CASE(a_sender_runs_ahead_by_the_capacity), CASE(blocked_senders_go_in_order),
      CASE(blocked_receivers_go_in_order), CASE(a_closed_channel_drains_then_gives_zeros),
      CASE(closing_wakes_every_receiver), CASE(a_null_out_drops_the_value),
      CASE(a_null_channel_blocks_for_ever), CASE(elements_of_any_size_are_copied_exactly),
      CASE(channels_and_objects_travel_on_channels), CASE(a_channel_that_only_its_waiter_knows),
      CASE(many_to_many_delivers_each_value_once))

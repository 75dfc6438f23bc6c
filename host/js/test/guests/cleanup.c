/* Calls that borrow the one permit of a semaphore, or the one place in a channel. */
#include "embedding.h"

static cowrt_semaphore permits;
static cowrt_chan *places, *pings;

__attribute__((constructor)) static void construct(void) {
  cowrt_semaphore_release(&permits, 1);
  places = cowrt_chan_new(0, 1);
  pings = cowrt_chan_new(0, 0);
}

static void take(bool from_channel) {
  if (from_channel) cowrt_chan_send(places, NULL);
  else cowrt_semaphore_acquire(&permits, 1);
}

static void give(void *to_channel) {
  if (to_channel) cowrt_chan_recv(places, NULL);
  else cowrt_semaphore_release(&permits, 1);
}

void EXPORT(take_now)(int from_channel) { take(from_channel); }
void EXPORT(give_now)(intptr_t to_channel) { give((void *)to_channel); }

static void borrow_for_good(void *from_channel) {
  take(from_channel);
  cowrt_defer(give, from_channel);
  sleep_ms(INT32_MAX);
}

void EXPORT(borrow)(intptr_t from_channel) { cowrt_scope(borrow_for_good, (void *)from_channel); }

static void give_slowly(void *unused UNUSED) {
  sleep_ms(50);
  give(NULL);
}

static void borrow_briefly(void *exits) {
  take(false);
  cowrt_defer(give_slowly, NULL);
  if (exits) cowrt_exit();
}

void EXPORT(borrow_and_give_slowly)(intptr_t exits) { cowrt_scope(borrow_briefly, (void *)exits); }

static void ping(void *unused UNUSED) {
  for (;;) cowrt_chan_send(pings, NULL);
}

/* At the end of a slice it may always be just woken. */
void EXPORT(receive_for_ever)(void) {
  cowrt_go(ping, NULL);
  for (;;) cowrt_chan_recv(pings, NULL);
}

int EXPORT(goroutines)(void) { return cowrt_goroutine_count(); }

/* Calls that never return, each from a place where it cannot be cancelled. */
#include "embedding.h"

static cowrt_mutex mutex;
static volatile int turns;

static void spin(void *unused UNUSED) {
  for (;;) turns++;
}

static void watch(void *local) {
  for (;; sleep_ms(4)) turns += *(int *)local;
}

static void defer_spin(void *unused UNUSED) {
  cowrt_defer(spin, NULL);
  sleep_ms(INT32_MAX);
}

static void echo(void *channel) {
  for (;;) cowrt_chan_recv(channel, NULL);
}

void EXPORT(spin_with_shared_local)(void) {
  int local = 1;
  cowrt_go(watch, &local);
  spin(NULL);
}

void EXPORT(spin_with_lock)(void) {
  cowrt_mutex_lock(&mutex);
  spin(NULL);
}

void EXPORT(trade_with_lock)(void) {
  cowrt_chan *channel = cowrt_chan_new(0, 0);
  cowrt_go(echo, channel);
  cowrt_mutex_lock(&mutex);
  for (;;) cowrt_chan_send(channel, NULL);
}

void EXPORT(spin_in_deferred_call)(void) { cowrt_scope(defer_spin, NULL); }

/* It is not the call that keeps the guest busy. */
void EXPORT(sleep_with_lock)(void) {
  cowrt_go(spin, NULL);
  cowrt_mutex_lock(&mutex);
  sleep_ms(INT32_MAX);
}

int EXPORT(add)(int a, int b) { return a + b; }

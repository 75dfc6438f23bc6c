/* Threads that are created and joined, and turns that pass through a mutex and a condition. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#include "report.h"

enum { CREATIONS = 50000, TURNS = 200000 };

static void *identity(void *argument) { return argument; }

static unsigned create_and_join(void) {
  unsigned sum = 0;
  for (uintptr_t i = 0; i < CREATIONS; i++) {
    pthread_t thread;
    void *result;
    if (pthread_create(&thread, NULL, identity, (void *)i) || pthread_join(thread, &result)) return 0;
    sum += (uintptr_t)result;
  }
  return sum;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned turn;

static void *take_turns(void *parity) {
  for (int i = 0; i < TURNS / 2; i++) {
    pthread_mutex_lock(&mutex);
    while (turn % 2 != (uintptr_t)parity) pthread_cond_wait(&changed, &mutex);
    turn++;
    pthread_mutex_unlock(&mutex);
    pthread_cond_signal(&changed);
  }
  return NULL;
}

static unsigned hand_over(void) {
  pthread_t other;
  if (pthread_create(&other, NULL, take_turns, (void *)1)) return 0;
  take_turns((void *)0);
  pthread_join(other, NULL);
  return turn;
}

static void measure(const char *name, unsigned (*workload)(void)) {
  long long start = microseconds();
  unsigned check = workload();
  printf("%s check %u us %lld\n", name, check, microseconds() - start);
}

int main(void) {
  measure("create-join", create_and_join);
  measure("hand-over", hand_over);
}

/* What the guests that test threads share. They need only libc, so they can be built natively too. */
#define _GNU_SOURCE 1
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "../case_list.h"

#define CHECK_EQ(left, right)                                                                  \
  do {                                                                                         \
    long long left_ = (long long)(left), right_ = (long long)(right);                          \
    if (left_ != right_) {                                                                     \
      fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", __FILE__, __LINE__, #left, left_, right_); \
      exit(1);                                                                                 \
    }                                                                                          \
  } while (0)
#define CHECK(condition) CHECK_EQ(!!(condition), 1)
#define OK(call) CHECK_EQ(call, 0)
#define UNUSED __attribute__((unused))
#define NOINLINE __attribute__((noinline))

enum { THREADS = 4 };

static inline pthread_t start(void *(*body)(void *), intptr_t argument) {
  pthread_t thread;
  OK(pthread_create(&thread, NULL, body, (void *)argument));
  return thread;
}

static inline intptr_t finish(pthread_t thread) {
  void *result;
  OK(pthread_join(thread, &result));
  return (intptr_t)result;
}

/* Runs `body` in THREADS threads, each with its number, and gives the sum of their results. */
static inline intptr_t in_threads(void *(*body)(void *)) {
  pthread_t all[THREADS];
  intptr_t sum = 0;
  for (int i = 0; i < THREADS; i++) all[i] = start(body, i);
  for (int i = 0; i < THREADS; i++) sum += finish(all[i]);
  return sum;
}

/* Long enough to be preempted in, every few times. */
static inline void dawdle(void) {
  for (volatile int i = 0; i < 300; i = i + 1) {}
}

static inline struct timespec from_now(clockid_t clock, long milliseconds) {
  struct timespec time;
  clock_gettime(clock, &time);
  long long nanoseconds = time.tv_nsec + milliseconds * 1000000LL;
  time.tv_sec += nanoseconds / 1000000000;
  time.tv_nsec = nanoseconds % 1000000000;
  return time;
}

static inline int has_passed(clockid_t clock, struct timespec time) {
  struct timespec now = from_now(clock, 0);
  return now.tv_sec > time.tv_sec || (now.tv_sec == time.tv_sec && now.tv_nsec >= time.tv_nsec);
}

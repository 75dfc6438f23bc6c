/* Threads, goroutines and the collector, beside Emscripten's waits. */
#include <cowrt.h>
#include <emscripten.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

typedef struct node {
  struct node *next;
  long value;
} node;

EM_ASYNC_JS(int, echo, (int number), { return await new Promise((resolve) => setTimeout(resolve, 1, number)); });

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local long own;
static long total;
static volatile int is_released;

static void *work(void *argument) {
  node *list = NULL;
  own = errno = (long)argument;
  for (long value = 0; value < 1000; value++) {
    node *first = cowrt_alloc(sizeof *first);
    *first = (node){list, value % 500 ? value : echo(value)};
    list = first;
    cowrt_alloc_noscan(20000);
  }
  usleep(1000);
  long sum = errno == own ? own : -1;
  pthread_mutex_lock(&lock);
  for (; list; list = list->next) total += list->value;
  pthread_mutex_unlock(&lock);
  return (void *)sum;
}

static void release(void *unused) { is_released = 1; }

static void forever(void *unused) {
  for (;;) {}
}

int main(void) {
  pthread_t threads[4];
  for (long index = 0; index < 4; index++) pthread_create(&threads[index], NULL, work, (void *)(index + 1));
  for (int index = 0; index < 4; index++) {
    void *result;
    pthread_join(threads[index], &result);
    printf("%ld ", (long)result);
  }
  printf("%ld\n", total);

  cowrt_go(forever, NULL);
  emscripten_async_call(release, NULL, 1);
  while (!is_released) {}
  puts("the event loop ran");

  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_t never;
  pthread_cond_init(&never, &attributes);
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  pthread_mutex_lock(&lock);
  printf("timed out %d\n", pthread_cond_timedwait(&never, &lock, &now) == ETIMEDOUT);
  return 5;
}

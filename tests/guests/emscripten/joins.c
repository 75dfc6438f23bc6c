/* A constructor, a callback with a result and an exit handler, each of which joins a thread that sleeps. */
#include <emscripten.h>
#include <emscripten/eventloop.h>
#include <emscripten/threading.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *say(void *text) {
  usleep(5000);
  printf("%s", emscripten_is_main_runtime_thread() ? "?" : (char *)text);
  return NULL;
}

static void say_in_thread(char *text) {
  pthread_t thread;
  pthread_create(&thread, NULL, say, text);
  pthread_join(thread, NULL);
}

__attribute__((constructor)) static void begin(void) { say_in_thread("constructor\n"); }

static void end(void) { say_in_thread("at exit"); }

static int rounds;

static bool again(double time, void *unused) {
  say_in_thread("callback\n");
  return ++rounds < 2;
}

int main(void) {
  printf("main %d\n", pthread_self() == emscripten_main_runtime_thread_id());
  atexit(end);
  emscripten_set_timeout_loop(again, 1, NULL);
  while (rounds < 2) usleep(1000);
  emscripten_sleep(20);
  exit(6);
}

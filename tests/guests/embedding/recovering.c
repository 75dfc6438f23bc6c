/* Requests that survive the failure of their own import, or of their own stack. */
#include <cowrt.h>
#include <string.h>

COWRT_IMPORT("host", "fetch") int fetch(int key);

static int cleanups;

static void falls_back(void *result) {
  cowrt_recovered panic;
  if (cowrt_recover(&panic)) *(int *)result = strstr(panic.message, "import") ? -1 : -2;
}

static void cleans_up(void *unused) { (void)unused, cleanups++; }

static int recurse(volatile int *depth) { return ++*depth ? recurse(depth) ^ *depth : 0; }

static void fetches(void *key) {
  cowrt_defer(falls_back, key);
  *(int *)key = *(int *)key < 0 ? recurse(&(volatile int){0}) : fetch(*(int *)key);
}

COWRT_EXPORT("handle") int handle(int key) { return cowrt_scope(fetches, &key), key; }

/* It has a deferred call, which does not recover. */
COWRT_EXPORT("only_clean_up") int only_clean_up(int key) {
  cowrt_deferred record;
  cowrt_defer_push(&record, cleans_up, NULL);
  int result = fetch(key);
  cowrt_defer_pop(&record, cleans_up);
  return result;
}

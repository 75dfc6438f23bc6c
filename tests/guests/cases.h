/* A guest made of cases, each of which runs in a process of its own.
 *
 * With no argument the guest lists its cases. With a name it runs that case, then prints "ok". */
#ifndef CASES_H
#define CASES_H

#include "check.h"

typedef struct {
  const char *name, *size;
  void (*run)(void);
} test_case;

/* A large case does too much to be collected at every allocation and poll. */
#define CASE(name) {#name, "small", name}
#define LARGE_CASE(name) {#name, "large", name}

#define CASES(...)                                                       \
  int main(int argc, char **argv) {                                      \
    static const test_case cases[] = {__VA_ARGS__};                      \
    for (const test_case *c = cases; c < cases + LENGTH(cases); c++) {   \
      if (argc < 2) printf("%s %s\n", c->name, c->size);                 \
      else if (strcmp(argv[1], c->name) == 0) return c->run(), puts("ok"), 0; \
    }                                                                    \
    return argc >= 2;                                                    \
  }

static volatile int unfinished;

static inline void call_and_finish(void *body) {
  ((void (*)(void))body)();
  unfinished--;
}

/* Runs `body` in a goroutine and waits for its end, so that no stale copy of a pointer that it
 * handled stays on a stack that is scanned. */
static inline void apart(void (*body)(void)) {
  unfinished++;
  cowrt_go(call_and_finish, (void *)body);
  while (unfinished) cowrt_yield();
}

/* Lets the other goroutines run until they block, even if each is preempted at every poll. */
static inline void settle(void) {
  for (int i = 0; i < 100; i++) cowrt_yield();
}

#endif

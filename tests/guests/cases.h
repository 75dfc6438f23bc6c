/* A guest made of cases, each of which runs in a process of its own. */
#ifndef CASES_H
#define CASES_H

#include "case_list.h"
#include "check.h"

static volatile int unfinished;

static inline void call_and_finish(void *body) {
  ((void (*)(void))body)();
  unfinished--;
}

/* Runs `body` in a goroutine and waits for its end, so that no stale copy of a pointer that it
 * handled stays on a stack that is scanned. */
static inline void in_goroutine(void (*body)(void)) {
  unfinished++;
  cowrt_go(call_and_finish, (void *)body);
  while (unfinished) cowrt_yield();
}

/* Lets the other goroutines run until they block, even if each is preempted at every poll. */
static inline void settle(void) {
  for (int i = 0; i < 100; i++) cowrt_yield();
}

#endif

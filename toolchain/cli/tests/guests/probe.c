/* Shows what the host gives it. The first argument says what to do with the rest. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wasi/api.h>

extern char **environ;

__attribute__((noinline)) static void fall_over(void) { __builtin_trap(); }

static int (*volatile again)(int);
static int descend(int depth) { return depth ? again(depth - 1) + 1 : 0; }

static __wasi_timestamp_t monotonic(void) {
  __wasi_timestamp_t now;
  if (__wasi_clock_time_get(__WASI_CLOCKID_MONOTONIC, 1, &now)) abort();
  return now;
}

/* Sleeps until a deadline, and says whether the clock agrees that it has come. */
static int deadline_holds(void) {
  __wasi_timestamp_t deadline = monotonic() + 5000000;
  __wasi_subscription_t subscription = {.u.u.clock = {
      .id = __WASI_CLOCKID_MONOTONIC,
      .timeout = deadline,
      .flags = __WASI_SUBCLOCKFLAGS_SUBSCRIPTION_CLOCK_ABSTIME,
  }};
  __wasi_event_t event;
  __wasi_size_t events;
  return !__wasi_poll_oneoff(&subscription, &event, 1, &events) && monotonic() >= deadline;
}

#define IS(name) (!strcmp(argv[1], name))

int main(int argc, char **argv) {
  if (IS("args"))
    for (int i = 2; i < argc; i++) printf("[%s]", argv[i]);
  if (IS("env"))
    for (char **variable = environ; *variable; variable++) printf("[%s]", *variable);
  if (IS("exit")) exit(atoi(argv[2]));
  if (IS("trap")) fall_over();
  if (IS("descend")) printf("%d", (again = descend)(atoi(argv[2])));
  if (IS("grow"))
    while (__builtin_wasm_memory_grow(0, 1) != (size_t)-1) continue;
  if (IS("clocks")) printf("%d %lld", deadline_holds(), (long long)time(NULL));
  if (IS("write")) {
    FILE *file = fopen(argv[2], "w");
    return !file || fputs("written", file) < 0 || fclose(file);
  }
}

/* Tries the WASI call that its first argument names. It has no scheduler without --polls=all. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <wasi/api.h>

extern char **environ;

static long long milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void copy(FILE *from, FILE *to) {
  char buffer[100];
  for (size_t bytes; (bytes = fread(buffer, 1, sizeof buffer, from));) fwrite(buffer, 1, bytes, to);
}

static __wasi_subscription_t timer(int userdata, long long ms, int flags) {
  return (__wasi_subscription_t){userdata, {__WASI_EVENTTYPE_CLOCK, {.clock = {1, ms * 1000000, 0, flags}}}};
}

static void two_timers(void) {
  long long before = milliseconds();
  __wasi_subscription_t wanted[] = {timer(1, 900, 0),
                                    timer(2, before + 20, __WASI_SUBCLOCKFLAGS_SUBSCRIPTION_CLOCK_ABSTIME)};
  __wasi_event_t events[2];
  __wasi_size_t count = 0;
  int error = __wasi_poll_oneoff(wanted, events, 2, &count);
  printf("%d %d %d %lld\n", error, (int)count, (int)events[0].userdata, milliseconds() - before);
}

/* Has the host read and write past 2 GiB. */
static void high(void) {
  __builtin_wasm_memory_grow(0, 32768);
  char *text = (char *)(__builtin_wasm_memory_grow(0, 1) * 65536);
  __wasi_iovec_t *vector = (__wasi_iovec_t *)(text + 64);
  *vector = (__wasi_iovec_t){(uint8_t *)text, 64};
  if (__wasi_fd_read(0, vector, 1, &vector->buf_len)) abort();
  if (__wasi_fd_write(1, (__wasi_ciovec_t *)vector, 1, &vector->buf_len)) abort();
  uint64_t *words = (uint64_t *)(text + 128);
  if (__wasi_clock_time_get(0, 1, words) || __wasi_clock_time_get(1, 1, words + 1)) abort();
  if (__wasi_random_get((uint8_t *)(words + 2), 8) || !words[0] || !words[1] || !words[2]) abort();
}

int main(int argc, char **argv) {
  const char *task = argc > 1 ? argv[1] : "";
  __wasi_size_t done;
  if (!strcmp(task, "echo")) {
    for (char **each = argv; *each; each++) puts(*each);
    for (char **each = environ; *each; each++) fprintf(stderr, "%s\n", *each);
  } else if (!strcmp(task, "cat")) {
    copy(stdin, stdout);
  } else if (!strcmp(task, "copy")) {
    FILE *from = fopen(argv[2], "r"), *to = from ? fopen(argv[3], "w") : NULL;
    if (!to) return 1;
    copy(from, to);
  } else if (!strcmp(task, "lines")) {
    for (int line = 0; line < atoi(argv[2]); line++) printf("%099d\n", line);
  } else if (!strcmp(task, "timers")) {
    two_timers();
  } else if (!strcmp(task, "sleep")) {
    sleep(3000);
  } else if (!strcmp(task, "high")) {
    high();
  } else if (!strcmp(task, "many-vectors")) {
    return __wasi_fd_write(1, NULL, 1 << 28, &done);
  } else if (!strcmp(task, "long-vector")) {
    return __wasi_fd_write(1, &(__wasi_ciovec_t){(uint8_t *)task, 1u << 31}, 1, &done);
  } else if (!strcmp(task, "socket")) {
    return __wasi_sock_shutdown(1, 1);
  } else if (argc > 1) {
    return atoi(task);
  }
}

/* Goroutines that share slow pipes. A line "tick" on standard error shows that nothing has blocked
 * them all; the test waits for those before it feeds or drains a pipe. */
#include <poll.h>
#include <unistd.h>
#include <wasi/api.h>

#include "events.h"

enum { WRITERS = 4, LINES = 3000, BLOCK = 100000 };

static void tick(UNUSED void *unused) { fputs("tick\n", stderr); }

static void run_all(void (*body)(void *), int count) {
  cowrt_alarm_reset(cowrt_alarm_new(tick, NULL), 10 * MILLISECOND, 10 * MILLISECOND);
  cowrt_goroutine ids[WRITERS];
  for (int i = 0; i < count; i++) ids[i] = cowrt_spawn(body, WORD('A' + i));
  for (int i = 0; i < count; i++) cowrt_join(ids[i]);
}

/* 20 letters in each round, by each of stdio's ways. */
static void prints(void *name) {
  char text[10] = {0};
  memset(text, (intptr_t)name, 9);
  for (int i = 0; i < LINES; i++) {
    printf("%s%c", text, *text), fputs(text, stdout), putchar(*text);
    if (i % 100 == 0) fflush(stdout), cowrt_yield();
  }
}

static void buffered_writers(void) { run_all(prints, WRITERS); }
static void unbuffered_writers(void) { setvbuf(stdout, NULL, _IONBF, 0), run_all(prints, WRITERS); }

static void prints_lines(void *name) {
  for (int i = 0; i < LINES; i++)
    printf("%c %5d %s %c\n", (int)(intptr_t)name, i, "is whole", (int)(intptr_t)name);
}

static void lines_in_blocks(void) { run_all(prints_lines, WRITERS); }
static void lines_one_by_one(void) {
  static char buffer[BUFSIZ];
  setvbuf(stdout, buffer, _IOLBF, sizeof buffer), run_all(prints_lines, WRITERS);
}

static void writes_a_block(void *name) {
  CHECK_EQ(write(1, filled(malloc(BLOCK), (intptr_t)name, BLOCK), BLOCK), BLOCK);
}

static void direct_writers(void) { run_all(writes_a_block, WRITERS); }

static _Atomic long long sum;

static void sums_bytes(UNUSED void *unused) {
  for (int byte, n = 0; (byte = getchar()) != EOF; n++) {
    sum += byte;
    if (n % 700 == 0) cowrt_yield();
  }
}

static void buffered_readers(void) { run_all(sums_bytes, 3), printf("%lld ", sum); }

static void sums_lines(UNUSED void *unused) {
  for (char line[100]; fgets(line, sizeof line, stdin);) {
    CHECK(!strncmp(line, "line ", 5) && strstr(line, " of many\n"));
    for (char *byte = line; *byte; byte++) sum += *byte;
  }
}

static void line_readers(void) { run_all(sums_lines, 3), printf("%lld ", sum); }

static void waits_then_reads(UNUSED void *unused) {
  struct pollfd input = {0, POLLIN, 0};
  CHECK(!cowrt_wait_fd(0, false, 0) && !cowrt_wait_fd(0, false, MILLISECOND));
  CHECK(poll(&input, 1, 1) == 0 && cowrt_wait_fd(1, true, COWRT_FOREVER));
  fputs("hungry\n", stderr);
  CHECK(poll(&input, 1, -1) == 1 && input.revents & POLLIN);
  unsigned char bytes[5000];
  for (ssize_t length; (length = read(0, bytes, sizeof bytes)) != 0;) {
    CHECK_THAT(length, >, 0);
    while (length) sum += bytes[--length];
  }
}

static void direct_reader(void) { run_all(waits_then_reads, 1), printf("%lld ", sum); }

/* ---- As a compiler's output has them: WASI's own imports, with no libc between ---- */

typedef struct {
  const void *start;
  size_t length;
} span;

#define WASI(name) __attribute__((import_module("wasi_snapshot_preview1"), import_name(name)))
WASI("fd_read") int own_read(int fd, const span *spans, int count, size_t *done);
WASI("fd_write") int own_write(int fd, const span *spans, int count, size_t *done);
WASI("poll_oneoff") int own_poll(const __wasi_subscription_t *, __wasi_event_t *, int count, size_t *done);

static void copies_without_libc(UNUSED void *unused) {
  static char bytes[BLOCK];
  size_t count, written;
  __wasi_subscription_t input = {.u.tag = __WASI_EVENTTYPE_FD_READ};
  fputs("hungry\n", stderr);
  CHECK(!own_poll(&input, &(__wasi_event_t){0}, 1, &count) && count == 1);
  while (!own_read(0, &(span){bytes, BLOCK}, 1, &count) && count) {
    CHECK(!own_write(1, &(span){bytes, count}, 1, &written) && written == count);
  }
}

static void own_imports(void) { run_all(copies_without_libc, 1); }

CASES(CASE(own_imports), CASE(buffered_writers), CASE(unbuffered_writers), CASE(direct_writers),
      CASE(lines_in_blocks), CASE(lines_one_by_one), CASE(buffered_readers), CASE(line_readers),
      CASE(direct_reader))

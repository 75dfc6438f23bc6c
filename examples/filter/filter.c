/* Copies standard input to standard output in upper case, with plain stdio. Beside that, a ticker
 * keeps time and a goroutine never blocks. However slow the pipes are, the ticks stay on time:
 *
 *   cowrt cc -O2 examples/filter/filter.c -o filter.wasm
 *   (echo one; sleep 1; seq 100000) | cowrt run filter.wasm | (sleep 2; tail -1)
 */
#include <cowrt.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum { PERIOD = 10 * 1000 * 1000, TICKS_PER_REPORT = 10 };

static volatile unsigned long long lines, spins;

static void spin(void *unused) {
  (void)unused;
  for (;;) spins++;
}

static void tick(void *alarm) {
  int64_t start = cowrt_now(), late = 0;
  cowrt_alarm_reset(alarm, PERIOD, PERIOD);
  for (long long ticks = 1;; ticks++) {
    cowrt_chan_recv(cowrt_alarm_chan(alarm), NULL);
    late += (cowrt_now() - start) % PERIOD;
    if (ticks % TICKS_PER_REPORT) continue;
    fprintf(stderr, "tick %lld lines %llu spins %llu mean_late_us %lld\n", ticks, lines, spins,
            late / TICKS_PER_REPORT / 1000);
    late = 0;
  }
}

int main(void) {
  cowrt_go(spin, NULL);
  cowrt_go(tick, cowrt_alarm_new_chan());
  char *line = NULL;
  size_t room = 0;
  for (ssize_t length; (length = getline(&line, &room, stdin)) > 0; lines++) {
    for (ssize_t i = 0; i < length; i++) line[i] = (char)toupper((unsigned char)line[i]);
    if (fwrite(line, 1, length, stdout) != (size_t)length) break;
  }
  free(line);
  if (fflush(stdout) == 0 && !ferror(stdin) && !ferror(stdout)) return 0;
  perror("filter");
  return 1;
}

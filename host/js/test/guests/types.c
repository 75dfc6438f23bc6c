/* Imports of every type, one of them in a constructor; and libc's I/O beside a goroutine. */
#include "embedding.h"
#include <unistd.h>

int64_t IMPORT(wide)(int64_t value);
float IMPORT(real)(void);
void IMPORT(nothing)(void);

static float first;

__attribute__((constructor)) static void construct(void) {
  host_nothing();
  first = host_real();
}

double EXPORT(total)(int64_t value) { return (double)host_wide(value) + first + host_real(); }

static volatile int ticks;

static void tick(void *unused UNUSED) {
  for (;; ticks++) sleep_ms(10);
}

/* Gives the number of ticks. */
int EXPORT(cat_beside_ticker)(void) {
  cowrt_go(tick, NULL);
  usleep(100000);
  for (char line[16]; fgets(line, sizeof line, stdin);) fputs(line, stdout);
  fflush(stdout);
  return ticks;
}

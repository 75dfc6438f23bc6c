/* Calls the host for no result, also from the background, and allocates no collected object. */
#include <cowrt.h>
#include <stdio.h>

COWRT_IMPORT("host", "note") void note(void);

COWRT_EXPORT("take_notes") void take_notes(int count) {
  while (count-- > 0) note();
}

static void note_later(void *unused) {
  (void)unused;
  cowrt_sleep(1000000);
  note();
}

COWRT_EXPORT("start") void start(void) { cowrt_go(note_later, NULL); }

COWRT_EXPORT("print_bytewise") void print_bytewise(const char *text) {
  for (; *text; text++) {
    putchar(*text);
    fflush(stdout);
  }
}

COWRT_EXPORT("negate") int64_t negate(int64_t value) { return -value; }

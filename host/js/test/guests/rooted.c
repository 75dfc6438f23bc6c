/* Root callbacks that call the host, or never return. */
#include "embedding.h"

void IMPORT(note)(void);

static void report(cowrt_tracer *tracer UNUSED, void *data UNUSED) { host_note(); }

static void spin(cowrt_tracer *tracer UNUSED, void *data UNUSED) {
  for (volatile unsigned turns = 0;; turns++) {}
}

void EXPORT(collect_for_ever)(void) {
  boxed(1);
  cowrt_add_root_callback(spin, NULL);
  cowrt_collect();
}

void EXPORT(pass)(void) { cowrt_yield(); }

void EXPORT(collect)(void) {
  boxed(1);
  cowrt_add_root_callback(report, NULL);
  sleep_ms(50);
  cowrt_collect();
}

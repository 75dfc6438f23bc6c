/* Calls the host from a root callback. */
#include "embedding.h"

void IMPORT(note)(void);

static void report(cowrt_tracer *tracer UNUSED, void *data UNUSED) { host_note(); }

void EXPORT(pass)(void) { cowrt_yield(); }

void EXPORT(collect)(void) {
  boxed(1);
  cowrt_add_root_callback(report, NULL);
  sleep_ms(50);
  cowrt_collect();
}

/* A root callback that does what it may not. */
#include "check.h"

static int recurse(int depth) { return depth ? recurse(depth - 1) + (opaque(&depth) != NULL) : 0; }

static void misbehave(cowrt_tracer *tracer, void *how) {
  if (!strcmp(how, "alloc")) opaque(cowrt_alloc(8));
  if (!strcmp(how, "malloc")) opaque(malloc(8));
  if (!strcmp(how, "collect")) cowrt_collect();
  if (!strcmp(how, "recurse")) opaque((void *)recurse(3000));
  if (!strcmp(how, "stack")) opaque(__builtin_alloca(strlen(how) * MIB));
  if (!strcmp(how, "range")) cowrt_trace_range(tracer, how, SIZE_MAX);
}

int main(UNUSED int argc, char **argv) {
  opaque(cowrt_alloc(8));
  cowrt_add_root_callback(misbehave, argv[1]);
  cowrt_collect();
}

/* Marks 100,000 pointers to the first bytes of a 16 MiB object, and then to its last. */
#include <cowrt.h>
#include <stdio.h>

#include "../c/report.h"

enum { POINTERS = 100000, HUGE_BYTES = 16 << 20, COLLECTIONS = 500 };

static char **volatile pointers;

static void mark(const char *name, char *target) {
  for (int i = 0; i < POINTERS; i++) pointers[i] = target + i % 64;
  long long start = microseconds();
  for (int i = 0; i < COLLECTIONS; i++) cowrt_collect();
  printf("%s check %zu us %lld\n", name, cowrt_live_bytes(), microseconds() - start);
}

int main(void) {
  pointers = cowrt_alloc(POINTERS * sizeof *pointers);
  char *huge = cowrt_alloc_noscan(HUGE_BYTES);
  mark("interior-first", huge);
  mark("interior-last", huge + HUGE_BYTES - 64);
}

/* Keeps 100 MB in objects of one size, drops them, and goes on to the next size. Most are just over
 * a size class or a block. Memory never shrinks, so at the end it is at least the worst size's. */
#include <cowrt.h>
#include <stdio.h>

#include "../c/report.h"

enum { KEPT_BYTES = 100000000 };

static void **volatile list;

static void keep(void *size) {
  for (size_t i = 0; i < KEPT_BYTES / (size_t)size; i++) {
    void **object = cowrt_alloc((size_t)size);
    *object = list, list = object;
  }
}

static void count(void *check) {
  for (void **object = list; object; object = *object) ++*(unsigned *)check;
  list = NULL;
}

int main(void) {
  static const size_t sizes[] = {128, 129, 257, 1025, 4097, 8193, 32769, 65537, 1000000};
  long long start = microseconds();
  unsigned check = 0;
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    /* In goroutines, so that no stale word on this stack keeps a list. */
    cowrt_join(cowrt_spawn(keep, (void *)sizes[i]));
    cowrt_join(cowrt_spawn(count, &check));
    cowrt_collect();
  }
  printf("sizes check %u us %lld\n", check, microseconds() - start);
}

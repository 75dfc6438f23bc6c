/* Prints whether roots are published, in which case memory from malloc keeps nothing alive. */
#include <cowrt.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef PROMISE
COWRT_PROMISE_ROOTS;
#endif

enum { SIZE = 1 << 20 };

int main(void) {
  void *volatile *holder = malloc(sizeof *holder);
  *holder = cowrt_alloc_noscan(SIZE);
  cowrt_collect();
  puts(cowrt_live_bytes() < SIZE ? "published" : "automatic");
  return !*holder;
}

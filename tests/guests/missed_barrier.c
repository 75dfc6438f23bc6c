/* Breaks its promise once, and prints what the verifier should say of that. */
#include "check.h"

COWRT_PROMISE_BARRIERS;

static void **volatile old;

/* In a goroutine, so that no stack keeps the young object. */
static void store(UNUSED void *unused) {
  void *young = cowrt_alloc(32);
  printf("%p\n%p\n", young, (void *)old);
  fflush(stdout);
  old[3] = young;
}

int main(void) {
  old = cowrt_alloc(64);
  cowrt_collect();
  cowrt_join(cowrt_spawn(store, NULL));
  while (stats_now().minor_collections < 2 && stats_now().collections < 3) opaque(cowrt_alloc(KIB));
  return 0;
}

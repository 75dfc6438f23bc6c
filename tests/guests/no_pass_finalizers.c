/* Without the pass, finalizers run at a poll, and barriers work as they do with it. */
#include "check.h"

COWRT_PROMISE_ROOTS;
COWRT_PROMISE_BARRIERS;

static int finalized;
static void **old;

static void finalize(void *object, UNUSED void *data) {
  trample(48);
  CHECK(all_bytes_are(object, 1, 48));
  finalized++;
}

static void count(UNUSED void *object, UNUSED void *data) { finalized++; }

int main(void) {
  old = cowrt_alloc(8), cowrt_collect();
  void *young = new_filled(1, 48);
  cowrt_write(old, young);
  cowrt_finalizer_set(young, finalize, NULL);
  while (stats_now().minor_collections < 2) opaque(cowrt_alloc(KIB)), cowrt_poll();
  CHECK_EQ(finalized, 0);
  *old = NULL, cowrt_collect();
  CHECK_EQ(finalized, 0);
  for (int i = 0; i < 10000; i++) cowrt_poll();
  CHECK_EQ(finalized, 1);
  /* With no poll, they run only because memory would be out. */
  cowrt_set_hard_limit(8 * MIB);
  for (int i = 0; i < 100; i++) cowrt_finalizer_set(cowrt_alloc_noscan(MIB), count, NULL);
  CHECK_THAT(finalized, >, 90);
  puts("ok");
}

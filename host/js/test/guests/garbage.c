/* Makes garbage in calls that never return to the event loop, and holds a pointer for the host. */
#include "embedding.h"

int IMPORT(for_each)(int count);
void IMPORT(release)(void);

static char *volatile scratch;

int EXPORT(visit)(int item) {
  scratch = cowrt_alloc_noscan(KIB);
  return ++scratch[item % KIB];
}

/* Only a local of this frame, which cannot be unwound meanwhile, has the box. */
int EXPORT(walk)(int count) {
  int *box = boxed(count);
  int sum = host_for_each(count);
  return sum + *box;
}

static void release(UNUSED void *wrapper, UNUSED void *data) { host_release(); }

void EXPORT(wrap)(void) { cowrt_finalizer_set(cowrt_alloc_noscan(4 * KIB), release, NULL); }

static int **volatile holder;

int **EXPORT(old_holder)(void) {
  holder = cowrt_alloc(sizeof *holder);
  cowrt_collect();
  return holder;
}

int *EXPORT(new_box)(int value) { return boxed(value); }

int EXPORT(churn_and_read)(void) {
  for (int i = 0; i < 4000000; i++) boxed(-1);
  return **holder;
}

int EXPORT(minor_collections)(void) { return stats_now().minor_collections; }

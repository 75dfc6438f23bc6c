/* Without the pass, collections and finalizers run in place. */
#include "../check.h"

COWRT_PROMISE_ROOTS;

static int round;

static void finalize(void *object, UNUSED void *data) { printf("%d in %d\n", *(int *)object, round); }

int main(void) {
  cowrt_weak weak = cowrt_weak_new(NULL);
  for (round = 0; round < 400; round++) {
    int *number = cowrt_alloc_noscan(50 * KIB);
    *number = round;
    if (round % 25 == 0) cowrt_finalizer_set(number, finalize, NULL);
    if (!cowrt_weak_get(weak)) printf("gone in %d\n", round), weak = cowrt_weak_new(number);
    for (int i = 0; i < 100; i++) cowrt_poll();
    if (round % 100 == 99) cowrt_sleep(2 * MILLISECOND);
  }
}

/* Boehm's finalizers run inside whichever allocation next takes the slow path. */
#include <gc.h>
#include <stdio.h>

static int round;

static void finalize(void *object, void *data) {
  (void)data;
  printf("%d in %d\n", *(int *)object, round);
}

int main(void) {
  for (round = 0; round < 3000; round++) {
    int *number = GC_MALLOC_ATOMIC(round % 3 ? 16 : 12000);
    *number = round;
    if (round % 100 == 1) GC_register_finalizer(number, finalize, NULL, NULL, NULL);
  }
  printf("%lu collections, %zu bytes since\n", (unsigned long)GC_get_gc_no(), GC_get_bytes_since_gc());
}

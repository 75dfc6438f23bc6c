/* Shows what the settings did: prints how many collections 1,000 small allocations caused, how many
 * 1,000 polls caused, and whether an object that was freed is poisoned. */
#include "check.h"

COWRT_PROMISE_ROOTS;

int main(void) {
  COWRT_ROOTS(roots, 1);
  roots[0] = cowrt_alloc(64); /* keeps the block of the next one in use */
  char *dropped = new_filled(7, 64);
  cowrt_collect();
  bool poisoned = !all_bytes_are(dropped, 7, 64) && !all_bytes_are(dropped, 0, 64);

  uint64_t before = stats_now().collections;
  for (int i = 0; i < 1000; i++) cowrt_alloc(8);
  uint64_t between = stats_now().collections;
  for (int i = 0; i < 1000; i++) cowrt_poll();
  printf("allocations %llu polls %llu poisoned %d\n", between - before,
         stats_now().collections - between, poisoned);
}

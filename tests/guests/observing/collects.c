/* Minor, incremental and requested collections, the last at any stage of the others. It prints how
 * many there were. */
#include "../check.h"

enum { KEPT = 100000 };

int main(void) {
  void **table = cowrt_alloc(KEPT * sizeof *table);
  for (unsigned i = 0; i < 3000000; i++) {
    void *object = cowrt_alloc(64);
    if (i % 4 == 0) cowrt_write(&table[i / 4 % KEPT], object);
    if (i > 2000000 && i % (20000 + i / 100) == 0) cowrt_collect();
  }
  cowrt_collect_disable();
  cowrt_collect();
  cowrt_collect_enable();
  cowrt_collect();
  cowrt_stats stats;
  cowrt_read_stats(&stats);
  printf("minor %d full %d\n", (int)stats.minor_collections, (int)stats.collections);
}

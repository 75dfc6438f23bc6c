/* Holds blocks of 64 KiB until memory is out, and says how many MiB that was. Then marks a long list
 * and a wide array, with no room to spare. */
#include "check.h"

enum { COUNT = 1000000 };

static void *volatile blocks[4096];

int main(int argc, UNUSED char **argv) {
  int links = argc > 1 ? COUNT : 0, count = 0;
  void **array = cowrt_alloc(links * sizeof *array), **list = NULL;
  for (int i = 0; i < links; i++) {
    void **link = cowrt_alloc(8);
    *link = list, list = link;
    cowrt_write(&array[i], cowrt_alloc(8));
  }
  while ((blocks[count] = cowrt_try_alloc_noscan(PAGE))) count++;
  cowrt_collect();
  CHECK_THAT(stats_now().live_objects, >=, 2 * links + count);
  CHECK_EQ(cowrt_scanned_bytes(), cowrt_live_bytes() - count * PAGE); /* each object once */
  printf("held %d\n", count * PAGE / MIB);
  fflush(stdout);
  opaque(cowrt_alloc(PAGE));
  opaque(array), opaque(list);
}

/* Keeps standard input in an object, drops 100 MB in objects of one size, and says how many KiB of
 * those survive. The arguments are "scanned" or "unscanned", that size, and the input's. */
#include "cases.h"

static char *volatile data;
static size_t size;

static void drop_objects(void) {
  for (size_t total = 0; total < 100000000; total += size) opaque(cowrt_alloc_noscan(size));
}

int main(UNUSED int argc, char **argv) {
  size_t length = atoi(argv[3]);
  data = strcmp(argv[1], "scanned") ? cowrt_alloc_noscan(length) : cowrt_alloc(length);
  CHECK_EQ(fread(data, 1, length, stdin), length);
  size = atoi(argv[2]);
  size_t before = live_bytes_now();
  in_goroutine(drop_objects);
  printf("kept %zu\n", (live_bytes_now() - before) / KIB);
}

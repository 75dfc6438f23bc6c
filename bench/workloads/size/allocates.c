/* The least program that has the collector: it only allocates. */
#include <cowrt.h>

enum { COUNT = 1000000, OBJECT_BYTES = 24 };

void *volatile latest;

int main(void) {
  for (int i = 0; i < COUNT; i++) latest = cowrt_alloc(OBJECT_BYTES);
  return 0;
}

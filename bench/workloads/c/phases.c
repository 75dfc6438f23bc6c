/* Keeps 40 MB in objects of about one size, drops all but one in 500, and goes on to another size.
 * The stragglers stay to the end, and pin memory that only moving them could free. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "random.h"
#include "report.h"

#ifndef ALLOCATE
#define ALLOCATE malloc
#define ALLOCATE_TABLE malloc
#define RELEASE free
#endif

enum { KEPT_BYTES = 40000000, LEAST_SIZE = 100, ONE_IN = 500 };

int main(void) {
  static const size_t sizes[] = {100, 700, 5000, 40000, 200000, 250, 2000, 20000, 90000, 400};
  long long start = microseconds();
  char **table = ALLOCATE_TABLE(KEPT_BYTES / LEAST_SIZE * sizeof *table);
  size_t stragglers = 0;
  for (size_t phase = 0; phase < 3 * sizeof sizes / sizeof *sizes; phase++) {
    size_t size = sizes[phase % (sizeof sizes / sizeof *sizes)], end = stragglers;
    for (size_t bytes = 0; bytes < KEPT_BYTES; end++) {
      size_t own = size + next_random() % (size / 2);
      table[end] = ALLOCATE(own), bytes += own;
      *table[end] = 1;
    }
    for (size_t i = stragglers; i < end; i++) {
      char *object = table[i];
      table[i] = NULL;
      if (next_random() % ONE_IN) RELEASE(object);
      else table[stragglers++] = object;
    }
  }
  unsigned check = 0;
  for (size_t i = 0; i < stragglers; i++) check += *table[i];
  printf("phases check %u us %lld\n", check, microseconds() - start);
}

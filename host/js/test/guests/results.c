/* An import with three results. It needs clang's multi-value ABI. */
#include "embedding.h"

typedef struct {
  const char *text;
  int64_t wide;
  float real;
} entry;

entry IMPORT(look_up)(int key);

double EXPORT(sum)(int key) {
  entry found = host_look_up(key);
  trample(8);
  return (double)found.wide + found.real + found.text[0];
}

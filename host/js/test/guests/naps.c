/* A reactor for a server, whose calls wait, compute and meet. */
#include "embedding.h"

int IMPORT(later)(int value);

int EXPORT(twice)(int number) { return 2 * number; }

int EXPORT(nap)(int milliseconds) {
  sleep_ms(milliseconds);
  return host_later(milliseconds);
}

int EXPORT(hang)(int unused UNUSED) {
  for (;;) sleep_ms(1000000);
}

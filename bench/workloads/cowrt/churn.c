/* About 1.7 GB passes through a table that keeps about 120 MB alive. Entries die old, in random
 * order, and their words look like pointers: heap size, and the longest stall. */
#include <cowrt.h>
#include <stdint.h>
#include <stdio.h>

#include "../c/random.h"
#include "../c/report.h"

enum { SLOTS = 440000 * SCALE, ROUNDS = 6230000, PER_SAMPLE = 64 };

#ifdef BARRIERS
#define STORE(slot, value) cowrt_write((void **)&(slot), value)
#else
#define STORE(slot, value) ((slot) = (value))
#endif

typedef struct {
  uint32_t *words;
  uint32_t length, key;
} entry;

static entry *new_entry(void) {
  uint32_t key = next_random(), length = 8 + key % 113;
  uint32_t *words = cowrt_alloc_noscan(length * sizeof *words);
  for (uint32_t i = 0; i < length; i++) words[i] = (key + i * 2654435761u) >> 4;
  entry *e = cowrt_alloc(sizeof *e);
  *e = (entry){words, length, key};
  return e;
}

int main(void) {
  warm_the_clock();
  long long start = microseconds();
  entry **table = cowrt_alloc(SLOTS * sizeof *table);
  for (int i = 0; i < SLOTS; i++) STORE(table[i], new_entry());
  uint32_t check = 0;
  long long stall = 0, last = microseconds();
  for (int i = 0; i < ROUNDS; i++) {
    uint32_t slot = next_random() % SLOTS;
    entry *old = table[slot];
    check += old->key ^ old->words[old->length - 1];
    STORE(table[slot], new_entry());
    if (i % PER_SAMPLE == 0) {
      long long now = microseconds();
      if (now - last > stall) stall = now - last;
      last = now;
    }
  }
  printf("churn" SUFFIX " check %u us %lld stall_us %lld\n", check, microseconds() - start, stall);
}

/* 4,000 open-addressed tables of 10,000 slots with cached hashes, one live at a time (80 KB on wasm32). */
#include "allocator.h"

enum { SLOTS = 10000 };

typedef struct {
  u32 hash;
  const char *key;
} slot;

slot *volatile current;

int main(void) {
  u32 check = 0;
  begin();
  for (int round = 0; round < 4000; round++) {
    slot *table = ZEROED(SLOTS * sizeof *table);
    for (int i = 0; i < SLOTS / 2; i++) rnd(), table[seed % SLOTS] = (slot){seed, "key"};
    check = mix(check, table[round].hash);
    FREE(current), current = table;
  }
  report("tables", check);
}

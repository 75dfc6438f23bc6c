/* Large arrays: vectors that grow by doubling to 0.1 to 4 MB, and a zeroed table of as much; 16 of each stay.
 */
#include "allocator.h"

static u32 *vectors[16], *tables[16];

int main(void) {
  u32 check = 0;
  begin();
  for (int round = 0; round < 200; round++) {
    u32 n = 25000 + rnd() % 1000000, room = 16, *v = RAW(room * 4);
    for (u32 i = 0; i < n; i++) {
      if (i == room) v = GROW(v, (room *= 2) * 4);
      v[i] = i ^ round;
    }
    u32 *table = RAW_ZEROED(n * 4);
    for (u32 i = 0; i < n; i += 64) table[v[i] % n]++;
    check = mix(check, v[n / 2] + table[round]);
    FREE(vectors[round % 16]), FREE(tables[round % 16]);
    vectors[round % 16] = v, tables[round % 16] = table;
  }
  for (int i = 0; i < 16; i++) check = mix(check, vectors[i][9] + tables[i][0]);
  report("arrays", check);
}

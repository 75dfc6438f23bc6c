/* Six chained hash maps with string keys, each grown from empty to about 150,000 entries and dropped. */
#include "text.h"

typedef struct entry {
  struct entry *next;
  str *key;
  u32 hash, count;
} entry;

typedef struct {
  entry **buckets;
  u32 size, count;
} map;

static void grow(map *m) {
  u32 size = m->size * 2;
  entry **buckets = ZEROED(size * sizeof *buckets);
  for (u32 i = 0; i < m->size; i++)
    for (entry *e = m->buckets[i], *next; e; e = next)
      next = e->next, e->next = buckets[e->hash & (size - 1)], buckets[e->hash & (size - 1)] = e;
  FREE(m->buckets);
  m->buckets = buckets, m->size = size;
}

static u32 bump(map *m, str *key) {
  u32 hash = str_hash(key);
  for (entry *e = m->buckets[hash & (m->size - 1)]; e; e = e->next)
    if (e->hash == hash && str_equal(e->key, key)) return FREE(key), ++e->count;
  if (++m->count > m->size) grow(m);
  entry *e = NEW(sizeof *e);
  *e = (entry){m->buckets[hash & (m->size - 1)], key, hash, 1};
  m->buckets[hash & (m->size - 1)] = e;
  return 1;
}

int main(void) {
  u32 check = 0;
  begin();
  for (int round = 0; round < 6; round++) {
    map m = {ZEROED(8 * sizeof(entry *)), 8, 0};
    for (int i = 0; i < 300000; i++) check = mix(check, bump(&m, key_of(rnd() % 200000)));
    if (MANUAL) {
      for (u32 i = 0; i < m.size; i++)
        for (entry *e = m.buckets[i], *next; e; e = next) next = e->next, FREE(e->key), FREE(e);
      FREE(m.buckets);
    }
  }
  report("hashmap", check);
}

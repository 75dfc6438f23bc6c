/* A request loop: parse 1.4 KB of nested lists to a tree, sum it, drop it, and replace one entry of a cache
 * of a million entries (104 MB on wasm32), whose making is not timed. */
#include "text.h"

enum { CACHE = 1000000 * SCALE, REQUESTS = 36000 * SCALE };

typedef struct value {
  u32 number, count;
  str *text;
  struct value **items;
} value;

typedef struct {
  str *key;
  char *body;
  u32 hits;
} entry;

static entry **cache;
static char source[1 << 16], *at;

static void generate(int depth) {
  *at++ = '[';
  for (int i = 0; i < 5; i++) {
    if (depth)
      generate(depth - 1);
    else if (i % 2)
      at += digits(at, rnd() % 100000);
    else {
      *at++ = '"';
      for (u32 n = 3 + rnd() % 16; n--;) *at++ = 'a' + n;
      *at++ = '"';
    }
    *at++ = ',';
  }
  *at++ = ']';
}

static value *parse(void) {
  value *v = NEW(sizeof *v);
  *v = (value){0};
  if (*at == '[') {
    u32 room = 2;
    v->items = NEW(room * sizeof(value *));
    for (at++; *at != ']'; at++) {
      if (v->count == room) {
        value **items = NEW((room *= 2) * sizeof *items);
        memcpy(items, v->items, v->count * sizeof *items);
        FREE(v->items), v->items = items;
      }
      value *item = parse();
      v->items[v->count++] = item;
    }
    at++;
  } else if (*at == '"') {
    char *from = ++at;
    while (*at != '"') at++;
    v->text = str_new(from, at++ - from);
  } else
    while (*at != ',') v->number = v->number * 10 + *at++ - '0';
  return v;
}

static u32 consume(value *v) {
  u32 total = v->number + (v->text ? v->text->length : 0);
  for (u32 i = 0; i < v->count; i++) total += consume(v->items[i]);
  FREE(v->text), FREE(v->items), FREE(v);
  return total;
}

static entry *entry_new(u32 n) {
  entry *e = NEW(sizeof *e);
  *e = (entry){key_of(n), RAW_ZEROED(68), n & 255};
  return e;
}

int main(void) {
  u32 check = 0;
  at = source, generate(2);
  cache = ZEROED(CACHE * sizeof *cache);
  for (u32 i = 0; i < CACHE; i++) cache[i] = entry_new(i);
  begin();
  for (u32 i = 0; i < REQUESTS; i++) {
    at = source;
    u32 slot = rnd() % CACHE;
    check = mix(check, consume(parse()) + cache[slot]->hits);
    FREE(cache[slot]->key), FREE(cache[slot]->body), FREE(cache[slot]);
    cache[slot] = entry_new(i);
    if (i % 8 == 0) lap();
  }
  report("request", check);
}

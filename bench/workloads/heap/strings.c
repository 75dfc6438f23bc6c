/* Strings of varying size: build a line by realloc, split it, concatenate the words, keep 20,000 results. */
#include "text.h"

enum { KEPT = 20000 };

static str **kept;

static str *concat(const str *a, const str *b) {
  str *s = RAW(sizeof *s + a->length + b->length);
  s->length = a->length + b->length;
  memcpy(s->bytes, a->bytes, a->length), memcpy(s->bytes + a->length, b->bytes, b->length);
  return s;
}

int main(void) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz";
  u32 check = 0;
  begin();
  kept = ZEROED(KEPT * sizeof *kept);
  for (int round = 0; round < 60000; round++) {
    u32 words = 1 + rnd() % 60, length = 0;
    char *line = RAW(1);
    for (u32 i = 0; i < words; i++) {
      u32 r = rnd(), n = 1 + r % 24;
      line = GROW(line, length + n + 1);
      memcpy(line + length, letters + (r >> 8) % 26, n);
      length += n, line[length++] = ' ';
    }
    str **parts = NEW(words * sizeof *parts);
    for (u32 i = 0, from = 0, count = 0; i < length; i++)
      if (line[i] == ' ') parts[count++] = str_new(line + from, i - from), from = i + 1;
    str *all = str_new("", 0);
    for (u32 i = words; i--;) {
      str *longer = concat(all, parts[i]);
      FREE(all), FREE(parts[i]);
      all = longer;
    }
    check = mix(check, all->length + all->bytes[all->length / 2]);
    u32 slot = rnd() % KEPT;
    FREE(line), FREE(parts), FREE(kept[slot]);
    kept[slot] = all;
  }
  report("strings", check);
}

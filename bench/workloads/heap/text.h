/* Strings with a length. */
#include "allocator.h"

/* Writes n in decimal, and returns the number of digits. */
static inline int digits(char *to, u32 n) {
  int count = 1;
  for (u32 rest = n; rest >= 10; rest /= 10) count++;
  for (int i = count; i--; n /= 10) to[i] = '0' + n % 10;
  return count;
}

typedef struct {
  u32 length;
  char bytes[];
} str;

static inline str *str_new(const char *bytes, u32 length) {
  str *s = RAW(sizeof *s + length);
  s->length = length;
  memcpy(s->bytes, bytes, length);
  return s;
}

static inline str *key_of(u32 n) { /* "key:<n>" */
  char text[16] = "key:";
  return str_new(text, 4 + digits(text + 4, n));
}

static inline u32 str_hash(const str *s) {
  u32 h = 2166136261u;
  for (u32 i = 0; i < s->length; i++) h = (h ^ (unsigned char)s->bytes[i]) * 16777619u;
  return h >> 2;
}

static inline int str_equal(const str *a, const str *b) {
  return a->length == b->length && !memcmp(a->bytes, b->bytes, a->length);
}

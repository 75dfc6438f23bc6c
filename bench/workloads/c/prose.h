/* Text for the compressors. */
#include <stddef.h>
#include <stdint.h>

enum { WORDS = 4096, MAX_LETTERS = 10 };

static uint32_t next_random(uint32_t *state) {
  *state = *state * 1664525 + 1013904223;
  return *state >> 8;
}

/* Words of which a few are common and most are rare, so that it compresses as prose does. */
static void write_text(unsigned char *text, size_t size) {
  uint32_t state = 1;
  for (size_t at = 0; at < size;) {
    uint32_t among = 1 + next_random(&state) % WORDS;
    among = 1 + next_random(&state) % among;
    uint32_t word = next_random(&state) % among;
    for (int left = 2 + next_random(&word) % (MAX_LETTERS - 1); left > 0 && at < size; left--) {
      text[at++] = 'a' + next_random(&word) % 26;
    }
    if (at < size) text[at++] = next_random(&state) % 12 ? ' ' : '\n';
  }
}

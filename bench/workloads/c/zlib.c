/* Deflates generated text at three levels and inflates it again: tight loops over bytes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"
#include "zlib.h"

#ifndef TEXT_BYTES
#define TEXT_BYTES (4 << 20)
#endif

enum { WORDS = 4096, MAX_LETTERS = 10, INFLATIONS = 4 };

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

int main(void) {
  uLong room = compressBound(TEXT_BYTES), check = 0;
  unsigned char *text = malloc(TEXT_BYTES), *copy = malloc(TEXT_BYTES), *packed = malloc(room);
  write_text(text, TEXT_BYTES);

  long long start = microseconds();
  for (int level = 1; level <= 9; level += 4) {
    uLong packed_size = room;
    if (compress2(packed, &packed_size, text, TEXT_BYTES, level) != Z_OK) return 1;
    check = crc32(check, packed, packed_size);
    for (int i = 0; i < INFLATIONS; i++) {
      uLong size = TEXT_BYTES;
      if (uncompress(copy, &size, packed, packed_size) != Z_OK || size != TEXT_BYTES) return 1;
      check = crc32(check, copy, size);
    }
    if (memcmp(copy, text, TEXT_BYTES) != 0) return 1;
  }
  printf("zlib check %lu us %lld\n", check, microseconds() - start);
}

/* Deflates generated text at three levels and inflates it again: tight loops over bytes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "prose.h"
#include "report.h"
#include "zlib.h"

#ifndef TEXT_BYTES
#define TEXT_BYTES (4 << 20)
#endif

enum { INFLATIONS = 4 };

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

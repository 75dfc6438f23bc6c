/* Compresses at three levels at once. zlib never yields, and yet the main goroutine keeps running. */
#include <cowrt.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

enum { TEXT_BYTES = 1 << 20, LEVELS = 3 };

static unsigned char text[TEXT_BYTES];
static volatile int started, finished, failed;

static void round_trip(void *argument) {
  int level = (int)(intptr_t)argument;
  uLongf packed_bytes = compressBound(TEXT_BYTES), bytes = TEXT_BYTES;
  unsigned char *packed = cowrt_alloc_noscan(packed_bytes), *unpacked = cowrt_alloc_noscan(bytes);
  started++;
  bool same = compress2(packed, &packed_bytes, text, TEXT_BYTES, level) == Z_OK &&
              uncompress(unpacked, &bytes, packed, packed_bytes) == Z_OK && bytes == TEXT_BYTES &&
              memcmp(text, unpacked, bytes) == 0;
  printf("level %d: %d bytes became %lu\n", level, TEXT_BYTES, packed_bytes);
  if (!same) failed = true;
  finished++;
}

int main(void) {
  for (unsigned i = 0; i < TEXT_BYTES; i++) text[i] = 'a' + (i * i >> 12) % 7;
  for (intptr_t i = 0; i < LEVELS; i++) cowrt_go(round_trip, (void *)(1 + 4 * i));
  long turns = 0;
  for (; finished < LEVELS; cowrt_yield()) turns += started - finished == LEVELS;
  printf("main had %ld turns while all three were under way\n", turns);
  return failed || turns == 0;
}

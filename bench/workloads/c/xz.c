/* Compresses generated text in independent blocks: by xz's threaded encoder with -DTHREADS=N, else in turn. */
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "prose.h"
#include "report.h"

#ifndef TEXT_BYTES
#define TEXT_BYTES (4 << 20)
#endif

enum { BLOCK_BYTES = TEXT_BYTES / 8, PRESET = 4, ROOM = TEXT_BYTES + 4096 };

static void finish(lzma_stream *stream, lzma_action action) {
  lzma_ret result;
  while ((result = lzma_code(stream, action)) == LZMA_OK) {}
  if (result != LZMA_STREAM_END) exit(1);
}

static size_t compress(const uint8_t *text, uint8_t *packed) {
  lzma_stream stream = {.next_in = text, .next_out = packed, .avail_out = ROOM};
#ifdef THREADS
  lzma_mt options = {.threads = THREADS, .block_size = BLOCK_BYTES, .preset = PRESET, .check = LZMA_CHECK_CRC32};
  if (lzma_stream_encoder_mt(&stream, &options) != LZMA_OK) exit(1);
  stream.avail_in = TEXT_BYTES;
#else
  if (lzma_easy_encoder(&stream, PRESET, LZMA_CHECK_CRC32) != LZMA_OK) exit(1);
  while (stream.total_in < TEXT_BYTES) {
    stream.avail_in = BLOCK_BYTES;
    finish(&stream, LZMA_FULL_FLUSH);
  }
#endif
  finish(&stream, LZMA_FINISH);
  lzma_end(&stream);
  return stream.total_out;
}

int main(void) {
  uint8_t *text = malloc(TEXT_BYTES), *copy = malloc(TEXT_BYTES), *packed = malloc(ROOM);
  write_text(text, TEXT_BYTES);

  long long start = microseconds();
  size_t packed_size = compress(text, packed);
  long long time = microseconds() - start;

  uint64_t limit = UINT64_MAX;
  size_t read = 0, size = 0;
  if (lzma_stream_buffer_decode(&limit, 0, NULL, packed, &read, packed_size, copy, &size, TEXT_BYTES)) return 1;
  /* The two encoders write different headers, so only the first sum is the same for both. */
  printf("xz check %u us %lld ", lzma_crc32(copy, size, 0), time);
  printf("packed %llu\n", (unsigned long long)lzma_crc64(packed, packed_size, 0));
}

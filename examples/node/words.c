/* Counts a word in many documents at once. The host reads them, and may take its time. */
#include <cowrt.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Gives the text as a collected string. Only the goroutine that asks waits for it. */
COWRT_IMPORT("host", "read_document") char *read_document(int index);

typedef struct {
  int index, count;
  const char *word;
  cowrt_chan *done;
} Search;

static void search(void *argument) {
  Search *own = argument;
  size_t wanted = strlen(own->word);
  for (const char *text = read_document(own->index); *text;) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length])) length++;
    own->count += length == wanted && strncasecmp(text, own->word, length) == 0;
    text += length ? length : 1;
  }
  cowrt_chan_send(own->done, &own);
}

COWRT_EXPORT("count") char *count(const char *word, int documents) {
  cowrt_chan *done = cowrt_chan_new(sizeof(Search *), documents);
  for (int index = 0; index < documents; index++) {
    Search *each = cowrt_alloc(sizeof *each);
    *each = (Search){.index = index, .word = word, .done = done};
    cowrt_go(search, each);
  }
  int total = 0, found_in = 0;
  for (int left = documents; left > 0; left--) {
    Search *finished;
    cowrt_chan_recv(done, &finished);
    total += finished->count;
    found_in += finished->count > 0;
  }
  size_t size = strlen(word) + 80;
  char *report = cowrt_alloc_noscan(size);
  snprintf(report, size, "%s: %d times, in %d of %d documents", word, total, found_in, documents);
  return report;
}

/* Never returns, and never blocks. */
COWRT_EXPORT("spin") void spin(void) {
  for (volatile unsigned turns = 0;; turns++) {}
}

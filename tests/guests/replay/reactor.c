/* Takes buffers, handles, events and the host's writes, and prints what it finds in them. Garbage
 * between the calls moves every address when the collector's settings change. */
#include "../check.h"

COWRT_IMPORT("host", "fetch") char *fetch(const char *key);
COWRT_IMPORT("host", "fill") void fill(char *buffer, size_t length);
COWRT_IMPORT("host", "reenter") double reenter(float factor, int64_t wide);

typedef struct {
  int count;
  char text[60];
} box;

static void *moved(size_t size) {
  for (int i = 0; i < 5; i++) opaque(cowrt_alloc_noscan(size));
  return cowrt_alloc_noscan(size);
}

static void report(void *unused) {
  for (cowrt_event event; cowrt_chan_recv(cowrt_events(), &event); opaque(unused)) {
    int value = event.kind == 1 ? ((box *)(uintptr_t)event.value)->count : (int)event.value;
    printf("event %u: %d\n", event.kind, value), fflush(stdout);
  }
}

COWRT_EXPORT("listen") void listen_to_events(void) { cowrt_go(report, NULL); }

COWRT_EXPORT("open") box *open_box(int count) {
  box *each = moved(sizeof *each);
  each->count = count;
  return each;
}

COWRT_EXPORT("show") int show(box *each, const char *bytes, size_t length) {
  moved(length);
  printf("box %d: %s, %.*s\n", each->count, each->text, (int)length, bytes), fflush(stdout);
  return ++each->count;
}

COWRT_EXPORT("load") int load(const char *key) {
  char *buffer = moved(32), *value = fetch(key);
  fill(buffer, 32);
  cowrt_sleep(MILLISECOND);
  printf("%s is %s, %s, %s, %g\n", key, value, buffer, buffer + 16, reenter(1.5f, -(1ll << 40)));
  fflush(stdout);
  return strlen(value);
}

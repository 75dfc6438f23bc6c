/* A run whose timeline is known. It ends as its argument says. */
#include "../check.h"

static cowrt_chan *chan;
static void *kept;

/* Its name must stay text in JSON and in SVG. */
void strange(void *) __asm__("<a&b>\"\\</text>");

void strange(void *unused UNUSED) {
  for (int i = 0; i < 3; i++) cowrt_chan_send(chan, NULL);
}

int main(int count, char **arguments) {
  chan = cowrt_chan_new(0, 0);
  cowrt_go(strange, NULL);
  for (int i = 0; i < 3; i++) cowrt_chan_recv(chan, NULL);
  kept = cowrt_alloc(MIB);
  cowrt_collect();
  cowrt_sleep(20 * MILLISECOND);
  opaque(&kept);
  const char *end = count > 1 ? arguments[1] : "";
  if (strcmp(end, "trap") == 0) __builtin_trap();
  if (strcmp(end, "exit") == 0) exit(7);
  if (strcmp(end, "deadlock") == 0) cowrt_chan_recv(chan, NULL);
  if (strcmp(end, "sleep") == 0) {
    fputs("asleep\n", stderr);
    cowrt_sleep(1000000LL * MILLISECOND);
  }
  while (strcmp(end, "spin") == 0) opaque(&kept);
  while (strcmp(end, "leak") == 0) {
    void **link = cowrt_alloc(KIB);
    *link = kept;
    kept = link;
  }
}

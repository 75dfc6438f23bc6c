/* A command. Its status is fetch(1), or it deadlocks if it has an argument. */
#include "embedding.h"

int IMPORT(fetch)(int key);

static void tick(void *unused UNUSED) {
  for (;;) sleep_ms(4);
}

int main(int argc, char **argv UNUSED) {
  if (argc > 1) cowrt_chan_recv(cowrt_chan_new(1, 0), NULL);
  cowrt_go(tick, NULL);
  sleep_ms(10);
  printf("slept\n");
  return host_fetch(1);
}

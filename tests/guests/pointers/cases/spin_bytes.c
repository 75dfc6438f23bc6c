/* A loop that happens to copy two bytes must be preempted, in a program that collects too. */
#include "../../check.h"

static volatile unsigned char from[2], to[2];
static volatile int stop;

static void mirror(UNUSED void *unused) {
  while (!stop) to[0] = from[0], to[1] = from[1];
}

int main(void) {
  *(volatile char *)cowrt_alloc(8) = 1;
  cowrt_go(mirror, 0);
  cowrt_sleep(1000000);
  stop = 1;
  puts("ok");
}

/* Prints whether another goroutine got to run during `spin`, which never polls by itself. */
#include <cowrt.h>
#include <stdio.h>

int spin(volatile int *flag);

static volatile int flag;

static void raise_flag(void *unused) { flag = 1; }

int main(void) {
  cowrt_go(raise_flag, NULL);
  puts(spin(&flag) ? "preempted" : "not preempted");
}

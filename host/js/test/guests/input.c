/* Reads standard input in the way that its first argument names. It starts a goroutine only with -DTICKER. */
#include <cowrt.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef TICKER
static void tick(void *unused) {
  for (;;) {
    usleep(1000);
    fputs("tick\n", stderr);
  }
}
#endif

int main(int argc, char **argv) {
  const char *task = argv[1];
  static char bytes[1 << 16];
#ifdef TICKER
  cowrt_go(tick, NULL);
#else
  cowrt_yield();
#endif
  if (!strcmp(task, "prompt")) {
    for (puts("?"); fflush(stdout), fgets(bytes, sizeof bytes, stdin) && strcmp(bytes, "quit\n");) printf("%d\n", 2 * atoi(bytes));
  } else if (!strcmp(task, "cat")) {
    for (ssize_t length; (length = read(0, bytes, sizeof bytes)) > 0;) write(1, bytes, length);
  } else if (!strcmp(task, "dawdle")) {
    getchar();
    sleep(1);
  } else if (!strcmp(task, "terminal")) {
    printf("%d %d\n", isatty(0), lseek(0, 0, SEEK_CUR) == 0);
  } else if (!strcmp(task, "poll")) {
    struct pollfd input = {0, POLLIN};
    fcntl(0, F_SETFL, O_NONBLOCK);
    int is_empty = read(0, bytes, 1) < 0 && errno == EAGAIN;
    printf("%d %d\n", is_empty, poll(&input, 1, 50));
    fflush(stdout);
    int ready = poll(&input, 1, -1);
    printf("%d %d\n", ready, (int)read(0, bytes, sizeof bytes));
  } else if (!strcmp(task, "unswitched")) {
    cowrt_libc_may_switch(false);
    getchar();
  }
}

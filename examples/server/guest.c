/* A server written as if it had threads: a goroutine for each connection, and reads that block. */
#include <cowrt.h>
#include <ctype.h>

COWRT_IMPORT("net", "accept") int net_accept(void);
COWRT_IMPORT("net", "read") int net_read(int connection, char *buffer, size_t capacity); /* 0 at the end */
COWRT_IMPORT("net", "write") bool net_write(int connection, const char *bytes, size_t length);
COWRT_IMPORT("net", "close") void net_close(int connection);

enum { BUFFER_BYTES = 256 };

static cowrt_mutex counts;
static int open_now, open_at_most;

static void count(int change) {
  cowrt_mutex_lock(&counts);
  open_now += change;
  if (open_now > open_at_most) open_at_most = open_now;
  cowrt_mutex_unlock(&counts);
}

/* Sends back what it receives, in capitals. */
static void converse(void *argument) {
  int connection = (intptr_t)argument;
  char *buffer = cowrt_alloc_noscan(BUFFER_BYTES);
  count(+1);
  for (int length; (length = net_read(connection, buffer, BUFFER_BYTES)) > 0;) {
    for (int i = 0; i < length; i++) buffer[i] = toupper((unsigned char)buffer[i]);
    if (!net_write(connection, buffer, length)) break;
  }
  count(-1);
  net_close(connection);
}

COWRT_EXPORT("serve") void serve(void) {
  for (;;) cowrt_go(converse, (void *)(intptr_t)net_accept());
}

COWRT_EXPORT("most_open") int most_open(void) { return open_at_most; }

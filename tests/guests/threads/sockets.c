/* An echo server with a thread for each client. tests/hosts/sockets.mjs plays the clients. */
#include "support.h"

#include <sys/socket.h>

enum { LISTENER = 3, CLIENTS = 3, HEADER_BYTES = 8 };

static volatile int is_done;

static void *echo(void *argument) {
  int client = (intptr_t)argument;
  char bytes[5000];
  CHECK_EQ(recv(client, bytes, HEADER_BYTES, MSG_WAITALL), HEADER_BYTES);
  for (ssize_t count = HEADER_BYTES; count > 0; count = recv(client, bytes, sizeof bytes, 0)) {
    CHECK_EQ(send(client, bytes, count, 0), count);
  }
  return NULL;
}

/* The clients move only when this thread does, so a call that blocked all threads would never return. */
static void *tick(UNUSED void *argument) {
  while (!is_done) {
    CHECK_EQ(write(STDERR_FILENO, ".", 1), 1);
    usleep(10);
  }
  return NULL;
}

int main(void) {
  pthread_t ticker = start(tick, 0), servers[CLIENTS];
  for (int i = 0; i < CLIENTS; i++) {
    struct sockaddr address;
    int client = accept(LISTENER, &address, &(socklen_t){sizeof address});
    CHECK(client > LISTENER);
    servers[i] = start(echo, client);
  }
  for (int i = 0; i < CLIENTS; i++) finish(servers[i]);
  is_done = 1;
  finish(ticker);
}

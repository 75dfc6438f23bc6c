/* Two goroutines trade a value over unbuffered channels, first near the base of their stacks and
 * then under 200 frames: the cost of a switch. */
#include <stdio.h>

#include "../c/report.h"
#include "word_chan.h"

enum { ROUND_TRIPS = 1000000 };

typedef struct {
  cowrt_chan *ping, *pong;
  int frames;
} game;

/* Left alone, LLVM turns this recursion into a loop, and there is no depth to measure. */
__attribute__((noinline, disable_tail_calls)) static uint32_t under(int frames,
                                                                    uint32_t (*body)(game *),
                                                                    game *g) {
  return frames == 0 ? body(g) : under(frames - 1, body, g) ^ (uint32_t)frames;
}

static uint32_t answer(game *g) {
  for (uint32_t v; cowrt_chan_recv(g->ping, &v);) send_word(g->pong, v + 1);
  return 0;
}

static uint32_t serve(game *g) {
  uint32_t v = 0;
  for (int i = 0; i < ROUND_TRIPS; i++) {
    send_word(g->ping, v);
    v = receive_word(g->pong);
  }
  return v;
}

static void opponent(void *arg) {
  game *g = arg;
  under(g->frames, answer, g);
}

static void run(const char *name, int frames) {
  game *g = cowrt_alloc(sizeof *g);
  *g = (game){new_word_chan(), new_word_chan(), frames};
  long long start = microseconds();
  cowrt_go(opponent, g);
  uint32_t check = under(frames, serve, g);
  cowrt_chan_close(g->ping);
  printf("%s check %u us %lld\n", name, check, microseconds() - start);
}

int main(void) {
  run("pingpong", 0);
  run("pingpong-deep", 200);
}

/* Ping-pong in which each side calls down ten frames for each send or receive, as layered code does. */
#include "workload.h"

enum { N = 1000000 };

static cowrt_chan *there, *back;

static NOINLINE u32 down(cowrt_chan *c, u32 v, int send, int depth) {
  if (depth == 0) return send ? put(c, v), v : get(c);
  return down(c, v + 1, send, depth - 1) * 3 ^ v;
}

static void echo(void *_) {
  for (int i = 0; i < N; i++) down(back, down(there, 0, 0, 10), 1, 10);
}

int main(void) {
  u32 check = 0;
  begin();
  there = chan_new(0), back = chan_new(0), cowrt_go(echo, 0);
  for (u32 i = 0; i < N; i++) down(there, i, 1, 10), check = mix(check, down(back, 0, 0, 10));
  report("deepcall", check);
}

/* The xorshift generator of the Go workloads, so that every version gives the same check. */
#pragma once
#include <stdint.h>

static uint32_t state = 2463534242u;

static uint32_t next_random(void) {
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  return state;
}

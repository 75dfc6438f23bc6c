/* Channels of u32, and the stopwatch. */
#include <cowrt.h>

#include "../heap/stopwatch.h"

static inline cowrt_chan *chan_new(int capacity) { return cowrt_chan_new(sizeof(u32), capacity); }

static inline void put(cowrt_chan *chan, u32 value) { cowrt_chan_send(chan, &value); }

static inline u32 get(cowrt_chan *chan) {
  u32 value;
  cowrt_chan_recv(chan, &value);
  return value;
}

/* Go's `chan uint32`, unbuffered. */
#include <cowrt.h>

static inline cowrt_chan *new_word_chan(void) { return cowrt_chan_new(sizeof(uint32_t), 0); }

static inline void send_word(cowrt_chan *chan, uint32_t word) { cowrt_chan_send(chan, &word); }

static inline uint32_t receive_word(cowrt_chan *chan) {
  uint32_t word;
  cowrt_chan_recv(chan, &word);
  return word;
}

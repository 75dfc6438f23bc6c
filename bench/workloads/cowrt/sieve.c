/* The concurrent prime sieve: a pipeline of 3,000 goroutines. */
#include <stdio.h>

#include "../c/report.h"
#include "word_chan.h"

enum { PRIMES = 3000 };

typedef struct {
  cowrt_chan *in, *out;
  uint32_t prime;
} stage;

static void generate(void *out) {
  for (uint32_t n = 2;; n++) send_word(out, n);
}

static void filter(void *arg) {
  stage s = *(stage *)arg;
  for (;;) {
    uint32_t n = receive_word(s.in);
    if (n % s.prime != 0) send_word(s.out, n);
  }
}

int main(void) {
  long long start = microseconds();
  cowrt_chan *in = new_word_chan();
  cowrt_go(generate, in);
  uint32_t prime = 0;
  for (int i = 0; i < PRIMES; i++) {
    prime = receive_word(in);
    stage *s = cowrt_alloc(sizeof *s);
    *s = (stage){in, new_word_chan(), prime};
    cowrt_go(filter, s);
    in = s->out;
  }
  printf("sieve check %u us %lld\n", prime, microseconds() - start);
}

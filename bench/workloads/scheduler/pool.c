/* 64 workers take 2 million heap jobs from one channel and send results to another. */
#include "workload.h"

enum { JOBS = 2000000 };

typedef struct {
  u32 in, out;
} job;

static cowrt_chan *jobs, *results;

static void work(void *_) {
  for (job *j; cowrt_chan_recv(jobs, &j);) {
    u32 x = j->in;
    for (u32 n = 8 + x % 16; n--;) x = x * 1664525 + (x >> 9);
    j->out = x, cowrt_chan_send(results, &j);
  }
}

static void feed(void *_) {
  for (u32 i = 0; i < JOBS; i++) {
    job *j = cowrt_alloc(sizeof *j);
    j->in = i, cowrt_chan_send(jobs, &j);
  }
  cowrt_chan_close(jobs);
}

int main(void) {
  u32 check = 0;
  begin();
  jobs = cowrt_chan_new(sizeof(job *), 16), results = cowrt_chan_new(sizeof(job *), 16);
  for (int i = 0; i < 64; i++) cowrt_go(work, 0);
  cowrt_go(feed, 0);
  job *j;
  for (int i = 0; i < JOBS; i++) cowrt_chan_recv(results, &j), check += j->out;
  report("pool", check);
}

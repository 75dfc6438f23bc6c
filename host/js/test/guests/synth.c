/* A reactor for an AudioWorklet, whose score is a goroutine. */
#include "embedding.h"
#include <stdio.h>

void IMPORT(never)(void);

static float block[128];
static volatile int notes;

/* This takes longer than a time slice. */
__attribute__((constructor)) static void tune(void) {
  for (int64_t end = cowrt_now() + 5000000; cowrt_now() < end;) cowrt_poll();
}

static void score(void *unused UNUSED) {
  for (; notes < 4; notes++) sleep_ms(5);
}

void EXPORT(play)(void) { cowrt_go(score, NULL); }

float *EXPORT(render)(void) {
  for (int frame = 0; frame < 128; frame++) {
    float *level = cowrt_alloc(4096);
    *level = notes / 8.0f;
    block[frame] = *level;
  }
  return block;
}

const char *EXPORT(announce)(const char *title) {
  sleep_ms(5);
  puts(title);
  return title;
}

void EXPORT(spin)(void) {
  for (;;) cowrt_poll();
}

void EXPORT(wait)(void) { host_never(); }

/* Runs the generated functions, and prints each one's name and a digest of what it read.
 *
 *   program keep|free FIRST
 *
 * With `keep` nothing is ever freed. FIRST is the index of the function to start at. This file
 * promises its roots, so it gets no polls, and a program that makes the same promise has only its
 * static data scanned. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>

COWRT_PROMISE_ROOTS;

enum { SIZES = 4, SIZE_STEP = 16, MOST_SKIPPED = 23 };

/* A function runs once with each of this many placements of its objects, since a stale word may
 * cover for a lost pointer in one. */
enum { ROUNDS = 3 };

volatile int zero;
const char *volatile letters = "sphinxof";

static u32 digest, placement;

static size_t size_for(u32 number) { return BYTES + number % SIZES * SIZE_STEP; }

/* No byte is the collector's poison, or what `churn` writes. */
u8 *fill(void *object, u32 number) {
  u8 *bytes = object;
  for (int i = 0; i < BYTES; i++) bytes[i] = (number = number * 69069 + 1) >> 26;
  return bytes;
}

/* Slots are skipped so that objects differ in both low bytes of their addresses. Otherwise a pointer
 * that had lost a byte, or had one of another pointer, would often still keep its object. */
u8 *fresh(u32 number) {
  cowrt_poll();
  cowrt_collect_disable();
  u32 skipped = 1 + number * (placement + 1) % MOST_SKIPPED + placement;
  while (skipped--) cowrt_alloc_noscan(size_for(number));
  u8 *object = fill(cowrt_alloc_noscan(size_for(number)), number);
  cowrt_collect_enable();
  return object;
}

void churn(void) {
  cowrt_poll();
  cowrt_collect_disable();
  for (u32 i = 0; i < SIZES * 4; i++) memset(cowrt_alloc_noscan(size_for(i)), 0xee, BYTES);
  cowrt_collect_enable();
}

void note(u32 value) { digest = digest * 31 + value; }

void finish(const u8 *object) {
  for (int i = 0; i < BYTES; i++) note(object[i]);
}

int opaque(int value) { return value; }
void *escape(void *pointer) { return pointer; }
void *obtain(size_t size) { return calloc(1, size); }
void release(void *memory) { free(memory); }
void wipe(void *memory, size_t size) { memset(memory, 0, size); }

static void run_from(void *first) {
  for (const generated *function = first; function->name; function++) {
    digest = 0;
    for (placement = 0; placement < ROUNDS; placement++) function->run();
    printf("%s %u\n", function->name, digest);
    fflush(stdout);
  }
  exit(0);
}

/* The stack of `main` has a frame of libc, so it is scanned whatever the program promises. */
int main(int argc, char **argv) {
  if (argc != 3) return 1;
  if (strcmp(argv[1], "keep") == 0) cowrt_collect_disable();
  cowrt_go(run_from, (void *)&functions[atoi(argv[2])]);
  cowrt_chan_recv(NULL, NULL);
}

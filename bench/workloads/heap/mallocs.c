/* `malloc` and `free` in a guest that has a collected object. -DWORKLOAD names the function to run. */
#include "allocator.h"

static void *volatile sink;

/* One block at a time. */
u32 mpair(void) {
  u32 count = 0;
  for (; count < 15000000; count++) {
    sink = malloc(24 + count % 4 * 8);
    free(sink);
  }
  return count;
}

static u32 replace(int steps, u32 live, u32 least, u32 spread) {
  u32 check = 0;
  unsigned char **blocks = calloc(live, sizeof *blocks);
  for (int i = 0; i < steps; i++) {
    u32 k = rnd() % live, size = least + rnd() % spread;
    if (blocks[k]) check = mix(check, blocks[k][0]), free(blocks[k]);
    blocks[k] = malloc(size);
    blocks[k][0] = blocks[k][size - 1] = i;
  }
  return check;
}

/* 10,000 live blocks of 8 to 263 bytes. */
u32 msmall(void) { return replace(5000000, 10000, 8, 256); }

/* 500 live blocks of 1 to 128 KB, of which only the ends are touched. */
u32 mlarge(void) { return replace(200000, 500, 1024, 130000); }

/* Buffers that grow in small steps. */
u32 mrealloc(void) {
  u32 check = 0;
  for (int round = 0; round < 2000; round++) {
    unsigned char *buffer = NULL;
    for (u32 size = 40; size <= 100000; size += 40) {
      buffer = realloc(buffer, size);
      buffer[size - 1] = size + round;
    }
    check = mix(check, buffer[39]);
    free(buffer);
  }
  return check;
}

typedef struct node {
  struct node *left, *right;
  u32 padding[4];
} node;

static node *build(int depth) {
  node *n = malloc(sizeof *n);
  n->left = depth ? build(depth - 1) : NULL;
  n->right = depth ? build(depth - 1) : NULL;
  return n;
}

static u32 release(node *n) {
  u32 count = n->left ? 1 + release(n->left) + release(n->right) : 1;
  free(n);
  return count;
}

/* 100 MB of small blocks, built and freed. */
u32 mtree(void) {
  u32 count = release(build(21));
  return count + release(build(21));
}

#define QUOTE(name) #name
#define NAME_OF(name) QUOTE(name)

int main(void) {
  sink = NEW(8);
  begin();
  report(NAME_OF(WORKLOAD), WORKLOAD());
}

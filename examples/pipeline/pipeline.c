/* Something to look at: a source that sleeps between batches, three workers that build trees, and a
 * cache that forgets nothing. docs/manual/observing.md traces it, profiles it and finds the
 * leak. */
#include <cowrt.h>
#include <stdio.h>

enum { BATCHES = 5, JOBS = 6, WORKERS = 3, DEPTH = 16, REPORT_BYTES = 256 << 10, MILLISECOND = 1000000 };

typedef struct tree {
  struct tree *left, *right;
} tree;

typedef struct entry {
  struct entry *older;
  char *report;
} entry;

static cowrt_chan *jobs, *results;
entry *cache;

static tree *grow(int depth) {
  tree *node = cowrt_alloc(sizeof *node);
  if (depth > 0) *node = (tree){grow(depth - 1), grow(depth - 1)};
  return node;
}

static int count(const tree *node) { return node ? 1 + count(node->left) + count(node->right) : 0; }

static void remember(char *report) {
  entry *newest = cowrt_alloc(sizeof *newest);
  *newest = (entry){cache, report};
  cache = newest;
}

static void source(void *unused) {
  for (int batch = 0; batch < BATCHES; batch++) {
    for (int job = 0; job < JOBS; job++) cowrt_chan_send(jobs, &(int){DEPTH + job % 2});
    cowrt_sleep(20 * MILLISECOND);
  }
  cowrt_chan_close(jobs);
}

static void worker(void *unused) {
  for (int depth; cowrt_chan_recv(jobs, &depth);) {
    tree *whole = grow(depth);
    remember(cowrt_alloc_noscan(REPORT_BYTES));
    cowrt_chan_send(results, &(int){count(whole)});
  }
}

int main(void) {
  jobs = cowrt_chan_new(sizeof(int), 0);
  results = cowrt_chan_new(sizeof(int), JOBS);
  cowrt_go(source, NULL);
  for (int i = 0; i < WORKERS; i++) cowrt_go(worker, NULL);
  int total = 0;
  for (int i = 0, nodes; i < BATCHES * JOBS && cowrt_chan_recv(results, &nodes); i++) total += nodes;
  printf("%d nodes\n", total);
}

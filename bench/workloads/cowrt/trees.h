/* Short-lived binary trees beside one long-lived tree: allocation throughput. Every store
 * is into a new node, so it keeps the promise of barriers as it is. */
#include <cowrt.h>
#include <stdio.h>

#include "../c/report.h"

enum { MAX_DEPTH = 18 };

typedef struct node {
  struct node *left, *right;
} node;

#ifdef LAYOUTS
static cowrt_layout layout;
__attribute__((constructor)) static void describe(void) {
  layout = cowrt_layout_new(sizeof(node), (uint8_t[]){3});
}
#define new_node() cowrt_alloc_struct(layout)
#else
#define new_node() cowrt_alloc(sizeof(node))
#endif

static node *build(int depth) {
  if (depth == 0) return new_node();
  node *left = build(depth - 1), *right = build(depth - 1);
  node *n = new_node();
  *n = (node){left, right};
  return n;
}

static unsigned count(const node *n) { return n->left ? 1 + count(n->left) + count(n->right) : 1; }

static void run(const char *name) {
  long long start = microseconds();
  unsigned check = count(build(MAX_DEPTH + 1));
  node *kept = build(MAX_DEPTH);
  for (int depth = 4; depth <= MAX_DEPTH; depth += 4)
    for (int i = 0; i < 1 << (MAX_DEPTH - depth + 4); i++) check += count(build(depth));
  check += count(kept);
  printf("%s check %u us %lld\n", name, check, microseconds() - start);
}

/* The work of trees.c beside 120 MB of old objects that hold pointers, which are not timed. */
#include "trees.h"

enum { OLD_TREES = 114, OLD_DEPTH = 16 }; /* each has 131,071 nodes of 8 bytes */

static node *volatile old[OLD_TREES];

int main(void) {
  for (int i = 0; i < OLD_TREES; i++) old[i] = build(OLD_DEPTH);
  cowrt_collect();
  run("trees-old");
  for (int i = 0; i < OLD_TREES; i++)
    if (count(old[i]) != (2u << OLD_DEPTH) - 1) return 1;
}

/* A splay tree of 40,000 nodes with a payload of 31 objects each; the oldest key makes way for each new one.
 */
#include "text.h"

enum { NODES = 40000 * SCALE, STEPS = 120000 * SCALE, DEPTH = 3 };

typedef struct load {
  struct load *left, *right;
  u32 *numbers;
  str *text;
} load;

typedef struct node {
  u32 key;
  struct node *left, *right;
  load *load;
} node;

static node *root;

static load *load_new(int depth, u32 key) {
  load *l = NEW(sizeof *l);
  if (depth) {
    *l = (load){load_new(depth - 1, key), load_new(depth - 1, key + 1), 0, 0};
    return l;
  }
  u32 *numbers = RAW(10 * sizeof *numbers);
  for (int i = 0; i < 10; i++) numbers[i] = i + (key & 255);
  *l = (load){0, 0, numbers, key_of(key)};
  return l;
}

static void load_free(load *l) {
  if (l->left)
    load_free(l->left), load_free(l->right);
  else
    FREE(l->numbers), FREE(l->text);
  FREE(l);
}

static void splay(u32 key) {
  node head = {0}, *l = &head, *r = &head, *t = root;
  for (;;) {
    if (key < t->key) {
      if (t->left && key < t->left->key) {
        node *y = t->left;
        t->left = y->right, y->right = t, t = y;
      }
      if (!t->left) break;
      r->left = t, r = t, t = t->left;
    } else if (key > t->key) {
      if (t->right && key > t->right->key) {
        node *y = t->right;
        t->right = y->left, y->left = t, t = y;
      }
      if (!t->right) break;
      l->right = t, l = t, t = t->right;
    } else
      break;
  }
  l->right = t->left, r->left = t->right, t->left = head.right, t->right = head.left, root = t;
}

static u32 key_at(u32 i) { return i * 2654435761u & 0x3fffffff; } /* distinct */

static void insert(u32 key) {
  node *n = NEW(sizeof *n);
  *n = (node){key, 0, 0, load_new(DEPTH, key)};
  if (root) {
    splay(key);
    if (key < root->key)
      n->left = root->left, n->right = root, root->left = 0;
    else
      n->right = root->right, n->left = root, root->right = 0;
  }
  root = n;
}

static u32 take(u32 key) {
  splay(key);
  node *n = root;
  if (n->left)
    root = n->left, splay(key), root->right = n->right;
  else
    root = n->right;
  load *l = n->load;
  while (l->right) l = l->right;
  u32 result = l->numbers[9] + l->text->length;
  if (MANUAL) load_free(n->load), FREE(n);
  return result;
}

int main(void) {
  u32 check = 0;
  begin();
  for (u32 i = 0; i < NODES + STEPS; i++) {
    insert(key_at(i));
    if (i >= NODES) check = mix(check, take(key_at(i - NODES)));
    if (i % 64 == 0) lap();
  }
  report("splay", check);
}

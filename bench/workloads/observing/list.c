/* A list of objects of 16 bytes, each with two pointers: what the figures of snapshots are taken of.
 * With LENGTH it is a command. */
#include <cowrt.h>

typedef struct node {
  struct node *next, *skip;
  long long number;
} node;

node *list;

__attribute__((export_name("grow"))) void grow(int count) {
  for (int i = 0; i < count; i++) {
    node *head = cowrt_alloc(sizeof *head);
    *head = (node){list, list ? list->next : NULL, i % 100};
    list = head;
  }
}

#ifdef LENGTH
int main(void) { grow(LENGTH); }
#endif

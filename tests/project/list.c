#include "list.h"

#include <gc.h>

struct list *prepend(const char *word, struct list *rest) {
  struct list *list = GC_NEW(struct list);
  *list = (struct list){GC_STRDUP(word), rest};
  return list;
}

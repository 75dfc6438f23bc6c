/* Gives the host pointers to its functions, and calls those that the host gives it. */
#include <cowrt.h>

typedef int (*function)(int);

static int twice(int number) { return 2 * number; }

static int collect_and_count(int number) {
  int *box = cowrt_alloc_noscan(sizeof *box);
  *box = number;
  cowrt_collect();
  return *box + 1;
}

COWRT_EXPORT("pointer") function pointer(int which) { return which ? collect_and_count : twice; }

COWRT_EXPORT("apply") int apply(function callee, int number) {
  int *box = cowrt_alloc_noscan(sizeof *box);
  *box = number;
  return callee(number) + *box;
}

/* The allocating half of main.c. */
#include "../check.h"

int *helper_new(int value) {
  int *object = cowrt_alloc(sizeof *object);
  *object = value;
  return object;
}

void helper_churn(void) { trample(sizeof(int)); }

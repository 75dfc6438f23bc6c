/* A caller that never allocates keeps the object that a helper in another file returned. */
#include "../check.h"

int *helper_new(int value);
void helper_churn(void);

NOINLINE static int caller(int value) {
  int *object = helper_new(value);
  for (int i = 0; i < 3; i++) helper_churn();
  return *object;
}

int main(void) {
  for (int value = 1; value <= 10; value++) CHECK_EQ(caller(value), value);
  puts("ok");
}

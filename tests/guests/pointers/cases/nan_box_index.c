/* A NaN-boxed value is indexed in 64 bits. LLVM keeps only `box - 'a'`, in an i64 local. */
#include "../../check.h"

static void *volatile sink;

NOINLINE static void churn(void) {
  for (int i = 0; i < 500000; i++) sink = memset(cowrt_alloc(32), 9, 32);
}

NOINLINE uint64_t make(void) {
  return (uintptr_t)memset(cowrt_alloc(32), 1, 32) | 0xfffc000000000000;
}

NOINLINE int score(uint64_t table, const char *text) {
  int sum = 0;
  for (; *text; text++) {
    churn();
    sum += *(char *)(uintptr_t)((table & 0xffffffffffff) + (*text - 'a'));
  }
  return sum;
}

int main(void) { printf("%d\n", score(make(), "hello")); }

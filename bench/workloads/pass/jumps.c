/* A protected call five frames deep: 20 million times with no jump, and 300,000 times with one. */
#include <setjmp.h>

#include "stopwatch.h"

static jmp_buf *handler;

static NOINLINE u32 descend(u32 n, int depth, int fails) {
  if (depth > 0) return descend(n, depth - 1, fails) * 3 ^ n;
  if (fails) longjmp(*handler, 1);
  return n;
}

static NOINLINE u32 protect(u32 n, int fails) {
  jmp_buf here;
  handler = &here;
  if (setjmp(here)) return 7;
  return descend(n, 5, fails);
}

static u32 repeat(u32 times, int fails) {
  u32 check = 0;
  for (u32 i = 0; i < times; i++) check = mix(check, protect(i, fails));
  return check;
}

static u32 without_jumps(void) { return repeat(20000000, 0); }
static u32 with_jumps(void) { return repeat(300000, 1); }

int main(void) {
  measure("setjmp", without_jumps);
  measure("longjmp", with_jumps);
}

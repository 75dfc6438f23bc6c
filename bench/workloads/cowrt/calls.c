/* Doubly recursive calls: the worst case for a poll at every function entry. Uses nothing of cowrt,
 * so that it also builds as its own uninstrumented twin. */
#include <stdint.h>
#include <stdio.h>

#include "../c/report.h"

/* Volatile, so that the pure call can be neither folded nor moved past a reading of the clock. */
static volatile int32_t argument = 38, check;

/* Left alone, LLVM turns the second call into a loop and makes half as many calls as Go does. */
__attribute__((noinline, disable_tail_calls)) static int32_t fib(int32_t n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

int main(void) {
  long long start = microseconds();
  check = fib(argument);
  printf("calls check %d us %lld\n", check, microseconds() - start);
}

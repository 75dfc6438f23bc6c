/* A bytecode loop whose accumulator may come from any of hundreds of loads and calls. */
#include <gc.h>

#include "../../check.h"

NOINLINE intptr_t box(intptr_t value, int tag) {
  intptr_t *object = GC_malloc(8);
  object[0] = tag, object[1] = value;
  return (intptr_t)object;
}

#define OP(n)                                                           \
  case 8 + (n):                                                         \
    if (acc & 1) acc += *sp - (n);                                      \
    else if (*(intptr_t *)acc == (n)) acc = ((intptr_t *)acc)[(n) + 1]; \
    else acc = box(acc, n) + (acc & 4);                                 \
    sp[n] = acc;                                                        \
    break;
#define OP4(n) OP(4 * (n)) OP(4 * (n) + 1) OP(4 * (n) + 2) OP(4 * (n) + 3)
#define OP16(n) OP4(4 * (n)) OP4(4 * (n) + 1) OP4(4 * (n) + 2) OP4(4 * (n) + 3)
#define OP64(n) OP16(4 * (n)) OP16(4 * (n) + 1) OP16(4 * (n) + 2) OP16(4 * (n) + 3)

NOINLINE intptr_t run(const int *code, intptr_t *sp) {
  intptr_t acc = 1;
  for (const int *pc = code;;) switch (*pc++) {
    case 0: return acc;
    case 1: acc = *pc++; break;               /* constant */
    case 2: acc = sp[*pc++]; break;           /* load */
    case 3: acc += sp[*pc++] - 1; break;      /* add tagged integers */
    case 4: sp[*pc++] = acc; break;           /* store */
    case 5: pc = acc < *pc ? code : pc + 1; break;
    OP64(0) OP64(1) OP64(2) OP64(3)
  }
}

int main(void) {
  static intptr_t stack[300] = {1, 3};
  static int code[] = {2, 0, 3, 1, 4, 0, 5, 10000000, 0};
  printf("%ld\n", (long)run(code, stack));
}

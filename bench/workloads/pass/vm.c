/* A bytecode loop whose accumulator is a tagged integer or a pointer, so that each opcode is one
 * more origin of it. OPCODES is 256, 1024 or 4096. */
#include <gc.h>

#include "stopwatch.h"

#ifndef OPCODES
#define OPCODES 256
#endif

enum { HALT, CONSTANT, LOAD, ADD, STORE, LOOP_IF_BELOW, FIRST_GENERATED = 8 };

NOINLINE intptr_t box(intptr_t value, int tag) {
  intptr_t *object = GC_malloc(8);
  object[0] = tag, object[1] = value;
  return (intptr_t)object;
}

#define OP1(n)                                                           \
  case FIRST_GENERATED + (n):                                            \
    if (acc & 1) acc += *sp - (n);                                       \
    else if (*(intptr_t *)acc == (n)) acc = ((intptr_t *)acc)[(n) + 1];  \
    else acc = box(acc, n) + (acc & 4);                                  \
    sp[n] = acc;                                                         \
    break;
#define OP4(n) OP1(4 * (n)) OP1(4 * (n) + 1) OP1(4 * (n) + 2) OP1(4 * (n) + 3)
#define OP16(n) OP4(4 * (n)) OP4(4 * (n) + 1) OP4(4 * (n) + 2) OP4(4 * (n) + 3)
#define OP64(n) OP16(4 * (n)) OP16(4 * (n) + 1) OP16(4 * (n) + 2) OP16(4 * (n) + 3)
#define OP256(n) OP64(4 * (n)) OP64(4 * (n) + 1) OP64(4 * (n) + 2) OP64(4 * (n) + 3)
#define OP1024(n) OP256(4 * (n)) OP256(4 * (n) + 1) OP256(4 * (n) + 2) OP256(4 * (n) + 3)
#define OP4096(n) OP1024(4 * (n)) OP1024(4 * (n) + 1) OP1024(4 * (n) + 2) OP1024(4 * (n) + 3)
#define PASTE(left, right) left##right
#define OPS(count) PASTE(OP, count)(0)

NOINLINE intptr_t run(const int *code, intptr_t *sp) {
  intptr_t acc = 1;
  for (const int *pc = code;;) {
    switch (*pc++) {
      case HALT: return acc;
      case CONSTANT: acc = *pc++; break;
      case LOAD: acc = sp[*pc++]; break;
      case ADD: acc += sp[*pc++] - 1; break;
      case STORE: sp[*pc++] = acc; break;
      case LOOP_IF_BELOW: pc = acc < *pc ? code : pc + 1; break;
      OPS(OPCODES)
    }
  }
}

static u32 count_up(void) {
  static intptr_t stack[OPCODES] = {1, 3};
  static int code[] = {LOAD, 0, ADD, 1, STORE, 0, LOOP_IF_BELOW, 100000000, HALT};
  return run(code, stack);
}

int main(void) { measure("vm", count_up); }

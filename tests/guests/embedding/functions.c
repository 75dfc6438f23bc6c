/* A call that exits while each of its saved frames holds a funcref, which C cannot make. */
#include "embedding.h"

void hold(int depth);

__attribute__((used)) void descend(int depth) {
  if (depth == 0) cowrt_exit();
  hold(depth - 1);
}

__asm__(".tabletype __indirect_function_table, funcref\n"
        ".functype descend (i32) -> ()\n"
        ".section .text.hold,\"\",@\n"
        ".globl hold\n"
        "hold:\n"
        "  .functype hold (i32) -> ()\n"
        "  i32.const 1\n"
        "  i32.const 1\n"
        "  table.get __indirect_function_table\n"
        "  local.get 0\n"
        "  call descend\n"
        "  table.set __indirect_function_table\n"
        "  end_function\n");

void EXPORT(exit_holding)(int depth) { hold(depth); }

#include <setjmp.h>

void leave(jmp_buf to, int value) { longjmp(to, value); }

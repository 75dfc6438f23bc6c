/* Prints what a jump out of `leave` brings. It uses nothing of cowrt. */
#include <setjmp.h>
#include <stdio.h>

void leave(jmp_buf to, int value);

int main(void) {
  jmp_buf here;
  switch (setjmp(here)) {
    case 0: leave(here, 5); return 1;
    case 5: puts("landed");
  }
}

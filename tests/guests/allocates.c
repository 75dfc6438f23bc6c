/* Uses nothing of cowrt but its collector. */
#include <cowrt.h>
#include <stdio.h>

int main(void) {
  char *text = cowrt_alloc(8);
  cowrt_collect();
  printf("ok%s\n", text);
}

/* Uses nothing of cowrt. */
#include <stdio.h>

int main(void) { puts("hello"); }

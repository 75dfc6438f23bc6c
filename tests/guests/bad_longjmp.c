/* Jumps that C forbids. With PLAIN, the program uses nothing of cowrt. */
#include <setjmp.h>
#include <string.h>

#ifdef PLAIN
#define cowrt_yield() ((void)0)
#else
#include <cowrt.h>
#endif

static jmp_buf target;
static void (*volatile opaque_call)(void);

static void pause_here(void) { cowrt_yield(); }

static void set_and_return(void) {
  if (setjmp(target) == 0) opaque_call = pause_here, opaque_call();
}

static void jump_from_a_deeper_frame(void) {
  volatile char room[1024];
  for (int i = 0; i < 1024; i++) room[i] = 0;
  cowrt_yield();
  longjmp(target, 1 + room[0]);
}

#ifndef PLAIN
static void jump(void *unused) { longjmp(target, 1 + !!unused); }

static void set_and_start_a_jumper(void) {
  if (setjmp(target) == 0) cowrt_go(jump, NULL), cowrt_park();
}
#endif

int main(int argc, char **argv) {
  const char *name = argv[argc - 1];
#ifndef PLAIN
  if (strcmp(name, "another_goroutine") == 0) return set_and_start_a_jumper(), 0;
#endif
  if (strcmp(name, "never_set") != 0) opaque_call = set_and_return, opaque_call();
  if (strcmp(name, "overwritten") == 0) opaque_call = jump_from_a_deeper_frame, opaque_call();
  longjmp(target, 1);
}

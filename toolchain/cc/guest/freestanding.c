/* The start of a program that has no libc, and the part of <cowrt/freestanding.h> that neither the
 * runtime nor the builtins have.
 *
 * A command has MAIN, the symbol of its `main`, and PARAMETERS; a reactor has REACTOR. */
#include <cowrt/freestanding.h>

#define WEAK __attribute__((weak))
#define HOST(name) __attribute__((import_module("cowrt_host"), import_name(#name)))

enum { STANDARD_OUTPUT = 1 };

HOST(write) void __host_write(int fd, const void *start, size_t size);
HOST(exit) void __host_exit(int status);
void __wasm_call_ctors(void);

WEAK void abort(void) { __builtin_trap(); }

WEAK void exit(int status) {
  __host_exit(status);
  __builtin_trap();
}

WEAK void cowrt_print_bytes(int fd, const void *start, size_t size) {
  __host_write(fd, start, size);
}

WEAK void cowrt_print(const char *text) { cowrt_print_bytes(STANDARD_OUTPUT, text, strlen(text)); }

WEAK void cowrt_print_number(int64_t number) {
  char text[sizeof "-9223372036854775808"], *const end = text + sizeof text, *start = end;
  uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
  do *--start = '0' + rest % 10;
  while (rest /= 10);
  if (number < 0) *--start = '-';
  cowrt_print_bytes(STANDARD_OUTPUT, start, end - start);
}

/* Destructors and C++'s static objects register themselves here. Like `exit`, it runs none. */
WEAK int __cxa_atexit(void (*destructor)(void *), void *argument, void *module) { return 0; }

#ifdef MAIN
/* The host gives no arguments and no environment. */
#if PARAMETERS == 0
int program(void) __asm__(MAIN);
#define RUN(none) program()
#elif PARAMETERS == 3
int program(int argc, char **argv, char **envp) __asm__(MAIN);
#define RUN(none) program(0, none, none)
#else
int program(int argc, char **argv) __asm__(MAIN);
#define RUN(none) program(0, none)
#endif

__attribute__((export_name("_start"))) void _start(void) {
  static char *none[1];
  __wasm_call_ctors();
  int status = RUN(none);
  if (status != 0) __host_exit(status);
}
#elif defined(REACTOR)
__attribute__((export_name("_initialize"))) void _initialize(void) { __wasm_call_ctors(); }
#endif

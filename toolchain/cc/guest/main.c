/* libc calls `main` by the name that clang gives one with two parameters. This passes the call on
 * to a function that is really called `main`, and has PARAMETERS of them. */

#if PARAMETERS == 3
int program(int argc, char **argv, char **envp) __asm__("main");
char **__wasilibc_get_environ(void);

int __main_argc_argv(int argc, char **argv) {
  return program(argc, argv, __wasilibc_get_environ());
}
#else
int program(int argc, char **argv) __asm__("main");

int __main_argc_argv(int argc, char **argv) { return program(argc, argv); }
#endif

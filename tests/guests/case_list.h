/* The `main` of a guest made of cases. It needs only libc, so it can be built natively too.
 *
 * With no argument the guest lists its cases. With a name it runs that case, then prints "ok". */
#include <stdio.h>
#include <string.h>

typedef struct {
  const char *name, *size;
  void (*run)(void);
} test_case;

/* A large case does too much to be collected at every allocation and poll. */
#define CASE(name) {#name, "small", name}
#define LARGE_CASE(name) {#name, "large", name}

#define CASES(...)                                                                \
  int main(int argc, char **argv) {                                               \
    static const test_case cases[] = {__VA_ARGS__};                               \
    for (const test_case *c = cases; c < cases + sizeof cases / sizeof *c; c++) { \
      if (argc < 2) printf("%s %s\n", c->name, c->size);                          \
      else if (strcmp(argv[1], c->name) == 0) return c->run(), puts("ok"), 0;     \
    }                                                                             \
    return argc >= 2;                                                             \
  }

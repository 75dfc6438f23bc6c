/* Each way in which a program waits under Asyncify. */
#include <emscripten.h>
#include <errno.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* waits-library.js has these two. */
int doubled_later(int number);
int known_at_once(int number);

EM_ASYNC_JS(char *, shout, (const char *text), {
  await new Promise((resolve) => setTimeout(resolve, 1));
  return stringToNewUTF8(UTF8ToString(text).toUpperCase());
});
EM_ASYNC_JS(double, half, (double number), { return number / 2; });
EM_JS(int, last_byte, (const char *block, int size), { return HEAPU8[Number(block) + size - 1]; });
EM_JS_DEPS(strings, "$stringToNewUTF8,$UTF8ToString");

static int descend(int depth) {
  volatile int own = depth;
  if (depth == 0) emscripten_sleep(1);
  return (depth ? descend(depth - 1) : 0) + own;
}

static int compare(const void *one, const void *other) {
  emscripten_sleep(0);
  return *(const int *)one - *(const int *)other;
}

static jmp_buf target;

static void jump_later(void) {
  emscripten_sleep(1);
  longjmp(target, 7);
}

static void note(void *text) { puts(text); }

int main(int argc, char **argv) {
  emscripten_async_call(note, "a timer, during the first sleep", 0);
  puts("before");
  emscripten_sleep(20);
  printf("%d arguments, asyncify %d\n", argc, emscripten_has_asyncify());
  printf("%d %d %g\n", doubled_later(21), known_at_once(4), half(5));
  printf("depth %d\n", descend(50));

  int numbers[] = {3, 1, 2};
  qsort(numbers, 3, sizeof *numbers, compare);
  printf("sorted %d%d%d\n", numbers[0], numbers[1], numbers[2]);

  int value = setjmp(target);
  if (value == 0) jump_later();
  printf("jumped with %d\n", value);

  FILE *file = fopen("/note", "w+");
  fputs("kept", file);
  fflush(file);
  fsync(fileno(file));
  char text[8] = "";
  rewind(file);
  fgets(text, sizeof text, file);
  printf("%s, and %s\n", text, fopen("/none", "r") ? "?" : strerror(errno));

  enum { LARGE = 40 << 20 };
  char *large = malloc(LARGE);
  large[LARGE - 1] = 9;
  printf("after growth %d\n", last_byte(large, LARGE));
#ifndef __wasm64__ /* There Emscripten leaves an EM_JS function's pointers as they are. */
  puts(shout("quiet"));
#endif
  emscripten_sleep(1);
  exit(3);
}

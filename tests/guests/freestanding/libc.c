/* Link with -Wl,--wrap=__main_argc_argv, which gives `main` the argument of tests/hosts/package.mjs. */
#include "libc.h"

#include <cowrt.h>
#include <stdarg.h>

/* As libc's, this code gets no polls, and holds no object across a safepoint. */
COWRT_PROMISE_ROOTS;

#define IMPORT(module, name) __attribute__((import_module(module), import_name(name)))
IMPORT("cowrt_host", "settings") size_t host_settings(char *start, size_t capacity);
IMPORT("test", "argument") int host_argument(char *start, int capacity);

static void print_number(int fd, long long number) {
  if (number < 0) cowrt_print_bytes(fd, "-", 1), number = -number;
  if (number > 9) print_number(fd, number / 10);
  cowrt_print_bytes(fd, &"0123456789"[number % 10], 1);
}

void fprintf(int fd, const char *format, ...) {
  va_list values;
  va_start(values, format);
  for (; *format; format++) {
    if (*format != '%') {
      cowrt_print_bytes(fd, format, 1);
    } else if (*++format == 's') {
      const char *text = va_arg(values, const char *);
      cowrt_print_bytes(fd, text, strlen(text));
    } else if (*format == 'd') {
      print_number(fd, va_arg(values, int));
    } else {
      print_number(fd, va_arg(values, long long)), format += 2;
    }
  }
  va_end(values);
}

int puts(const char *text) { return printf("%s\n", text), 0; }

int strcmp(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return (unsigned char)*a - (unsigned char)*b;
}

char *strstr(const char *text, const char *part) {
  for (size_t size = strlen(part); strlen(text) >= size; text++)
    if (memcmp(text, part, size) == 0) return (char *)text;
  return NULL;
}

int atoi(const char *text) {
  int number = 0;
  while (*text >= '0' && *text <= '9') number = number * 10 + *text++ - '0';
  return number;
}

char *getenv(const char *name) {
  static char settings[256];
  return strcmp(name, "COWRT") == 0 && host_settings(settings, sizeof settings - 1) ? settings : NULL;
}

int __real___main_argc_argv(int argc, char **argv);

int __wrap___main_argc_argv(int argc, char **argv) {
  static char argument[256], *arguments[] = {"guest", argument, NULL};
  argc = host_argument(argument, sizeof argument - 1) ? 2 : 1, argv = arguments;
  return __real___main_argc_argv(argc, argv);
}

/* The little of libc that the test guests use, so that the same sources run where there is none.
 * The headers beside this one stand in for libc's. */
#ifndef TEST_LIBC_H
#define TEST_LIBC_H

#include <cowrt/freestanding.h>

enum { stdout = 1, stderr = 2 };

/* They know %s, %d and %lld. */
void print_formatted(int fd, const char *format, ...);
#define fprintf print_formatted
#define printf(...) fprintf(stdout, __VA_ARGS__)
int puts(const char *text);

int strcmp(const char *a, const char *b);
char *strstr(const char *text, const char *part);
#define abs __builtin_abs
int atoi(const char *text);
char *getenv(const char *name);

#endif

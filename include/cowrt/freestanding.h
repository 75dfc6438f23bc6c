/* What `cowrt cc` supplies in place of libc on wasm32-unknown-unknown and wasm64-unknown-unknown.
 * Names from libc mean what they do there. A program may define any but malloc's family itself. */
#ifndef COWRT_FREESTANDING_H
#define COWRT_FREESTANDING_H

#ifdef __wasi__
#error "WASI has a libc: include its headers"
#endif

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
size_t strlen(const char *text);

void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void *realloc(void *block, size_t size);
void *aligned_alloc(size_t align, size_t size);
void free(void *block);

extern int cowrt_errno; /* each goroutine has its own */
#define errno cowrt_errno

__attribute__((noreturn)) void exit(int status);
__attribute__((noreturn)) void abort(void);

/* The first two write to standard output, with no buffer and no newline. `fd` is 1 or 2. */
void cowrt_print(const char *text);
void cowrt_print_number(int64_t number);
void cowrt_print_bytes(int fd, const void *start, size_t size);

#ifdef __cplusplus
}
#endif

#endif

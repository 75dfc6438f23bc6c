/* The world in words.wit, lowered by the Canonical ABI as a generator of bindings would do it. */
#include <cowrt.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  char *start;
  size_t length;
} string;

typedef struct {
  string *start;
  size_t length;
} list;

COWRT_IMPORT("$root", "motto") void motto(string *result);

#ifdef COLLECTED
#define realloc(block, size) memcpy(cowrt_alloc(size), block, old)
#define calloc(count, size) cowrt_alloc(count * size)
#define strdup(text) text
#define free(block)
#endif

COWRT_EXPORT("cabi_realloc") void *allocate(void *block, size_t old, size_t align, size_t size) {
  return size ? realloc(block, size) : (void *)align;
}

static void release(list words) {
  for (size_t index = 0; index < words.length; index++) free(words.start[index].start);
  free(words.start);
}

COWRT_EXPORT("weigh") uint32_t weigh(uint32_t a, uint32_t b, uint32_t c, uint32_t d, uint32_t e) {
  cowrt_yield();
  return a + 10 * b + 100 * c + 1000 * d + 10000 * e;
}

static void sleeper(void *unused) {
  for (;;) cowrt_sleep(100000), cowrt_alloc(5000);
}

static void asker(void *unused) {
  for (string text;; cowrt_yield()) {
    int *kept = cowrt_alloc(sizeof *kept);
    *kept = 7;
    motto(&text);
    if (*kept != 7) abort();
    free(text.start);
  }
}

COWRT_EXPORT("start") void start(void) { cowrt_go(sleeper, 0), cowrt_go(asker, 0), cowrt_yield(); }

COWRT_EXPORT("repeat") list *repeat(uint32_t count) {
  static list words;
  words = (list){calloc(count, sizeof(string)), count};
  while (count--) words.start[count] = (string){strdup("word"), 4};
  return &words;
}

COWRT_EXPORT("cabi_post_repeat") void after_repeat(list *words) { release(*words); }

COWRT_EXPORT("measure") uint32_t measure(string *start, size_t length) {
  uint32_t bytes = 0;
  for (size_t index = 0; index < length; index++) bytes += start[index].length;
  release((list){start, length});
  return bytes;
}

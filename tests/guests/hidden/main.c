/* Runs the loops of shapes.h and prints each one's name and a digest of what it read. An object
 * freed too early is poisoned, which changes the digest. Given a name, it runs that loop alone.
 *
 * -DSTEP=expression puts a safepoint of its own in every iteration. */
#include "../check.h"

#ifndef STEP
#define STEP (void)0
#endif

#define MIX(value) (s = s * 31 + (unsigned)(value))
#define EACH(i, from, to) for (int i = (from); STEP, i < (to); i++)
#define EACH_DOWN(i, from, to) for (int i = (from); STEP, i > (to); i--)
#define END(p) ((p) + BYTES / sizeof *(p))

typedef struct {
  int x, y, z;
} point;
typedef struct {
  char tag;
  short weight;
  int64_t key;
} item;
typedef int row[8];
typedef short plane[4][4];
typedef struct {
  int header[20], cells[];
} vector;

enum { BYTES = 1024 };

static volatile int count = 32, far = 1000;
static const char *volatile letters = "sphinxofblackquartzjudgemyvowsat";
static int ids[32];

/* Small bytes, so that the shapes' signed arithmetic cannot overflow and every double is finite. */
static unsigned char contents[2][BYTES];

/* The two differ in size, so that they are not neighbours and a stray pointer keeps neither. */
NOINLINE static void *fresh(int which) {
  return memcpy(cowrt_alloc(BYTES << which), contents[which], BYTES);
}

NOINLINE static int slowly(int value) {
  cowrt_poll();
  return (int)(intptr_t)opaque((void *)(intptr_t)value);
}

static void *volatile handover[2];

static inline __attribute__((always_inline)) void *take(int which) {
  void *object = handover[which];
  handover[which] = NULL;
  return object;
}

/* Each loop gets its objects in all three ways: as results of calls, as parameters and by loads. */
#define SHAPE(name, T, ...)                                                              \
  static inline __attribute__((always_inline)) unsigned name##_loop(T *a, UNUSED T *b) { \
    UNUSED int n = count, k = far;                                                       \
    UNUSED const char *text = letters;                                                   \
    unsigned s = 0;                                                                      \
    __VA_ARGS__;                                                                         \
    return s;                                                                            \
  }                                                                                      \
  NOINLINE static unsigned name##_called(void) { return name##_loop(fresh(0), fresh(1)); } \
  NOINLINE static unsigned name##_passed(void *a, void *b) { return name##_loop(a, b); } \
  NOINLINE static unsigned name##_loaded(void) { return name##_loop(take(0), take(1)); }
#include "shapes.h"
#undef SHAPE

typedef struct {
  const char *name;
  unsigned (*called)(void), (*passed)(void *, void *), (*loaded)(void);
} shape;

static const shape shapes[] = {
#define SHAPE(name, ...) {#name, name##_called, name##_passed, name##_loaded},
#include "shapes.h"
};

NOINLINE static void run(const shape *s) {
  unsigned called = s->called(), passed = s->passed(fresh(0), fresh(1));
  handover[0] = fresh(0), handover[1] = fresh(1);
  printf("%s %u %u %u\n", s->name, called, passed, s->loaded());
}

int main(int argc, char **argv) {
  uint32_t state = 1;
  for (int i = 0; i < 2 * BYTES; i++) contents[i % 2][i / 2] = (state = state * 69069 + 1) >> 26;
  for (size_t i = 0; i < LENGTH(ids); i++) ids[i] = far + contents[0][i];
  for (size_t i = 0; i < LENGTH(shapes); i++)
    if (argc < 2 || strcmp(argv[1], shapes[i].name) == 0) run(&shapes[i]);
}

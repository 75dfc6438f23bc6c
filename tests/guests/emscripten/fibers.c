/* Fibers as generators, and a collector of the program's own that looks for a root. */
#include <emscripten.h>
#include <emscripten/fiber.h>
#include <emscripten/heap.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  emscripten_fiber_t fiber;
  int step, value;
  _Alignas(16) char stack[4096];
  char frames[1024];
} generator;

static emscripten_fiber_t caller;
static char callers_frames[1024];

static void count(void *argument) {
  generator *self = argument;
  for (int value = 0;; value += self->step) {
    if (value == 4) emscripten_sleep(1);
    self->value = value;
    emscripten_fiber_swap(&self->fiber, &caller);
  }
}

static generator *start(int step) {
  generator *self = malloc(sizeof *self);
  self->step = step;
  emscripten_fiber_init(&self->fiber, count, self, self->stack, sizeof self->stack, self->frames, sizeof self->frames);
  return self;
}

static int next(generator *self) {
  emscripten_fiber_swap(&caller, &self->fiber);
  return self->value;
}

static uintptr_t complement;
static int is_found;

static void look(void *start, void *end) {
  for (uintptr_t *word = start; word < (uintptr_t *)end; word++) is_found |= ~*word == complement;
}

static void *(*volatile allocate)(size_t) = malloc;

int main(void) {
  emscripten_fiber_init_from_current_context(&caller, callers_frames, sizeof callers_frames);
  generator *twos = start(2), *threes = start(3);
  for (int round = 0; round < 4; round++) {
    int two = next(twos);
    printf("%d %d\n", two, next(threes));
  }

  size_t before = emscripten_get_heap_size();
  long sum = 0;
  for (int round = 0; round < 200000; round++) {
    generator *brief = start(5);
    sum += next(brief) + next(brief);
    free(brief);
  }
  printf("%ld, and memory has %s\n", sum, emscripten_get_heap_size() == before ? "not grown" : "grown");
  printf("%d\n", next(twos));

  void *root = allocate(8);
  complement = ~(uintptr_t)root;
  emscripten_scan_registers(look);
  emscripten_scan_stack(look);
  printf("found %d\n", is_found);
  free(root);
}

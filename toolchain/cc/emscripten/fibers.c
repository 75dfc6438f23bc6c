/* Emscripten's fibers, each of which is a coroutine with a stack of the runtime's.
 *
 * A fiber never ends, and a program does not say when it is done with one: it just uses the fiber's
 * memory for something else. So a suspended fiber's name is kept where Asyncify would keep its
 * frames, and a coroutine whose name has been overwritten there is destroyed. */
#include <cowrt.h>
#include <emscripten/fiber.h>
#include <stdlib.h>

typedef cowrt_goroutine __attribute__((aligned(1), may_alias)) name;

typedef struct {
  const name *place;
  cowrt_goroutine coroutine;
} record;

static record *records;
static size_t count, capacity;

static name *place_of(const emscripten_fiber_t *fiber) { return fiber->asyncify_data.stack_ptr; }

static void destroy_abandoned(void) {
  size_t kept = 0;
  for (size_t index = 0; index < count; index++) {
    record each = records[index];
    if (*each.place == each.coroutine || each.coroutine == cowrt_current()) records[kept++] = each;
    else cowrt_coro_destroy(each.coroutine);
  }
  count = kept;
}

/* Gives the record of a fiber that has just begun. Each sweep is followed by as many of these as it kept. */
static void remember(const name *place) {
  if (count == capacity) {
    destroy_abandoned();
    capacity = 2 * count + 16;
    records = realloc(records, capacity * sizeof *records);
    if (!records) abort();
  }
  records[count++] = (record){place, *place};
}

static void run(void *argument) {
  emscripten_fiber_t *fiber = argument;
  em_arg_callback_func entry = fiber->entry;
  fiber->entry = NULL;
  entry(fiber->user_data);
  /* As under Asyncify, there is nothing to return to. */
  exit(0);
}

void emscripten_fiber_swap(emscripten_fiber_t *from, emscripten_fiber_t *to) {
  *place_of(from) = cowrt_current();
  if (to->entry) {
    *place_of(to) = cowrt_coro_new(run, to);
    remember(place_of(to));
  }
  cowrt_coro_switch(*place_of(to));
}

/* Goroutines that end in every way while their saved frames hold a reference of the host's. */
#include "embedding.h"
#include <setjmp.h>

__externref_t IMPORT(make)(void);
void IMPORT(use)(__externref_t value);

enum { RETURN, SLEEP, EXIT, SWITCH, JUMP, PANIC };

static int ending;
static jmp_buf landing;
static cowrt_goroutine starter;

NOINLINE static void end(void) {
  sleep_ms(ending == SLEEP ? INT32_MAX : 1);
  if (ending == EXIT) cowrt_exit();
  if (ending == SWITCH) cowrt_coro_switch(starter);
  if (ending == JUMP) longjmp(landing, 1);
  if (ending == PANIC) cowrt_panic(NULL, "on purpose");
}

NOINLINE static __externref_t hold(__externref_t held, int depth) {
  if (depth == 0) end();
  else host_use(hold(host_make(), depth - 1));
  return held;
}

/* Deep enough that the frames take several chunks. */
static void body(void *unused UNUSED) { host_use(hold(host_make(), 100)); }

static void recover(void *unused UNUSED) { cowrt_recover(NULL); }

static void recovering(void *unused UNUSED) {
  cowrt_defer(recover, NULL);
  body(NULL);
}

static void run(void *unused UNUSED) {
  if (!setjmp(landing)) cowrt_scope(recovering, NULL);
}

__externref_t EXPORT(echo)(__externref_t value, int how) {
  ending = how;
  return hold(value, 3);
}

void EXPORT(in_goroutine)(int how) {
  ending = how;
  cowrt_join(cowrt_spawn(run, NULL));
}

void EXPORT(in_coroutine)(void) {
  ending = SWITCH, starter = cowrt_current();
  cowrt_goroutine coroutine = cowrt_coro_new(body, NULL);
  cowrt_coro_switch(coroutine);
  cowrt_coro_destroy(coroutine);
}

__externref_t EXPORT(pick)(const char *text, int length, __externref_t value) {
  sleep_ms(1);
  return length == 2 && text[1] == 'b' ? value : host_make();
}

/* A library that JavaScript calls: library.mjs as Asyncify allows, and overlap.mjs as only cowrt does. */
#include <emscripten.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int (*callback)(int);

EM_JS(void, fail, (void), { throw new RangeError("from an import"); });
EM_JS(int, call_back, (callback callee, int number), { return dynCall_ii(callee, number); });
EM_JS(int, call_by_table, (callback callee, int number), { return wasmTable.get(callee)(number); });
EM_JS_DEPS(table, "$wasmTable");

EMSCRIPTEN_KEEPALIVE int steps(int number) {
  int count = 0;
  for (int start = 1; start <= number; start++)
    for (unsigned long long at = start; at != 1; count++) at = at % 2 ? 3 * at + 1 : at / 2;
  return count;
}

EMSCRIPTEN_KEEPALIVE const char *greet(const char *name, int milliseconds) {
  static char text[64];
  emscripten_sleep(milliseconds);
  snprintf(text, sizeof text, "hello, %s", name);
  return text;
}

EMSCRIPTEN_KEEPALIVE int sum_later(const unsigned char *bytes, int count, int milliseconds) {
  emscripten_sleep(milliseconds);
  int sum = 0;
  while (count--) sum += bytes[count];
  return sum;
}

EMSCRIPTEN_KEEPALIVE int through_pointers(int number) {
  return call_back(steps, number) + call_by_table(steps, number);
}

EMSCRIPTEN_KEEPALIVE int apply(callback callee, int number) { return callee(number) + 1; }

EMSCRIPTEN_KEEPALIVE void throws(int waits) {
  if (waits) emscripten_sleep(1);
  fail();
}

static volatile int is_stopped, balance;

static void on_signal(int number) { is_stopped = number; }

EMSCRIPTEN_KEEPALIVE int spin(void) {
  signal(SIGINT, on_signal);
  for (is_stopped = 0; !is_stopped;) {}
  return is_stopped;
}

/* The balance is wrong for a long while, but never at a wait. */
EMSCRIPTEN_KEEPALIVE void transfer(double milliseconds) {
  emscripten_sleep(0);
  balance--;
  for (double end = emscripten_get_now() + milliseconds; emscripten_get_now() < end;) {}
  balance++;
}

EMSCRIPTEN_KEEPALIVE int audit(void) { return balance; }

EMSCRIPTEN_KEEPALIVE int audit_later(void) {
  emscripten_sleep(5);
  return balance;
}

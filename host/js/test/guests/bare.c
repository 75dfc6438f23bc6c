/* Words both ways, without libc: for J32 and J64. */
#include <cowrt.h>

COWRT_IMPORT("host", "shout") char *shout(const char *text, size_t length);

COWRT_EXPORT("relay") char *relay(const char *text, size_t length) {
  char *loud = shout(text, length);
  cowrt_sleep(1000000);
  cowrt_collect();
  return loud;
}

COWRT_EXPORT("counter_new") int *counter_new(void) { return cowrt_alloc(sizeof(int)); }

COWRT_EXPORT("counter_next") int counter_next(int *counter) {
  cowrt_collect();
  return ++*counter;
}

COWRT_EXPORT("fail") void fail(void) { cowrt_panic(0, "no libc"); }

/* Panic, defer and recover, with Go's meaning. */
#ifndef COWRT_H
#error "include <cowrt.h>, which includes this"
#endif

/* Calls body(arg) as a function that may defer, then its deferred calls, last first. A longjmp or
 * an exception that leaves the scope drops those that have not been made. */
void cowrt_scope(void (*body)(void *), void *arg); /* may block */

/* Adds a call to the innermost scope, from within its body. Keeps arg alive; it must not point into
 * the body's frame. */
void cowrt_defer(void (*call)(void *), void *arg);

/* Makes the goroutine's deferred calls until one recovers; that call's scope then goes on as if its
 * body had returned. If none does, prints the message and the stack. Either may be null. */
__attribute__((noreturn)) void cowrt_panic(void *value, const char *message); /* may block */

/* In a deferred call that a panic is making, or in the body of that call's own scope: stops the
 * panic. Anywhere else, returns false and zeroes `out`, which may be null. The runtime's own panics
 * have a null value. */
typedef struct cowrt_recovered {
  void *value;
  const char *message;
} cowrt_recovered;
bool cowrt_recover(cowrt_recovered *out);

/* Makes the goroutine's deferred calls, which cannot recover from this, and ends it. */
__attribute__((noreturn)) void cowrt_exit(void); /* may block */

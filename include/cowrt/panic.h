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

/* A deferred call whose record lies in its function's frame, and costs a few stores. Push the record,
 * and pop it on every way out, with the same function: that is then a direct call. A panic or an exit
 * makes the call instead, before those of the scope around it. If it recovers, the innermost scope
 * goes on, so a function that recovers must be the body of a scope. The record is a frame of the root
 * chain, and `arg` is a root. */
typedef struct cowrt_deferred {
  cowrt_root_frame frame;
  void *arg;
  void (*call)(void *); /* null once the call has begun */
} cowrt_deferred;
extern const cowrt_root_map cowrt_deferred_map;

static inline __attribute__((always_inline)) void cowrt_defer_push(cowrt_deferred *record,
                                                                   void (*call)(void *), void *arg) {
  record->frame.next = llvm_gc_root_chain;
  record->frame.map = &cowrt_deferred_map;
  record->arg = arg;
  record->call = call;
  llvm_gc_root_chain = &record->frame;
  /* The runtime may read the record at a poll, of which the optimiser knows nothing. */
  __asm__ volatile("" ::: "memory");
}

static inline __attribute__((always_inline)) void cowrt_defer_pop(cowrt_deferred *record,
                                                                  void (*call)(void *)) {
  __asm__ volatile("" ::: "memory");
  if (record->call) {
    record->call = NULL;
    __asm__ volatile("" ::: "memory");
    call(record->arg);
    __asm__ volatile("" ::: "memory");
  }
  llvm_gc_root_chain = record->frame.next;
}

/* Makes the goroutine's deferred calls until one recovers; that call's scope then goes on as if its
 * body had returned. If none does, prints the message and the stack. Either may be null. */
__attribute__((noreturn)) void cowrt_panic(void *value, const char *message); /* may block */

/* If nothing recovers, text(value) gives the message of each panic that has none. It runs in the
 * goroutine that panicked, after its deferred calls, and may allocate. Null removes it. */
void cowrt_on_unrecovered_panic(const char *(*text)(void *value));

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

/* Goroutines' identity, parking and own data; coroutines; input and output; diagnosis. */
#ifndef COWRT_H
#error "include <cowrt.h>, which includes this"
#endif

/* An id is never zero and never used again, so it stays safe to use after its goroutine's end. */
typedef uint64_t cowrt_goroutine;
cowrt_goroutine cowrt_spawn(void (*body)(void *), void *arg); /* as cowrt_go */
cowrt_goroutine cowrt_current(void);
void cowrt_join(cowrt_goroutine goroutine); /* may block, until it has ended */

/* Park blocks until the goroutine is unparked. An unpark that comes first is kept, once, and makes
 * the next park return at once. Unparking a goroutine that has returned does nothing. */
void cowrt_park(void);
bool cowrt_park_until(int64_t deadline); /* false if cowrt_now() reached the deadline first */
void cowrt_unpark(cowrt_goroutine goroutine);

/* One pointer of the running goroutine's own. It starts as null, and is a root. */
void *cowrt_local_get(void);
void cowrt_local_set(void *value);

/* Gives each goroutine its own value of a static variable, as each has its own errno. That value
 * starts as the variable is now, and is a root. */
void cowrt_swap_global(void *variable, size_t size);

/* ---- Stacks ---- */

/* The bytes that the running goroutine's stack holds. `limit`, unless it is null, receives the size
 * at which that overflows. Locals whose address is not taken are counted as they are saved, which is
 * at least once for each 256 KiB of them. */
size_t cowrt_stack_usage(size_t *limit);

/* Names a call in the source. It has the same meaning in every run of one module. */
typedef uint64_t cowrt_place;

/* Lists the running goroutine's calls, innermost first, and returns how many it has written. Inlined
 * calls count, and the runtime's own do not. The first `skipped` are left out. */
size_t cowrt_callers(size_t skipped, cowrt_place *out, size_t most);

/* Long names are cut. Without debug information, the file is empty and the line is 0. */
typedef struct cowrt_source {
  char function[1024], file[1024];
  uint32_t line;
} cowrt_source;
void cowrt_locate(cowrt_place place, cowrt_source *out); /* the place is from cowrt_callers */

/* For a collector of the program's own: calls `visit` with a copy of the words in the locals, stacks
 * and thread-local variables of every goroutine, the caller's too. No poll switches goroutines until
 * it returns. The result is false, and nothing is visited, in an export that an import has called. */
typedef void (*cowrt_stack_visitor)(void *const *start, void *const *end, void *data);
bool cowrt_visit_stacks(cowrt_stack_visitor visit, void *data); /* a safepoint */

/* ---- Coroutines ----
 *
 * A coroutine is a goroutine that runs only when it is switched to, and cowrt_current() names it.
 * Any goroutine may switch away, and is then suspended until something switches back. When a body
 * returns, its coroutine ends and switches to the one that started it, if that is suspended. If that
 * one has ended, the last to resume the coroutine takes its place. To switch back is not to resume. */

cowrt_goroutine cowrt_coro_new(void (*body)(void *), void *arg); /* keeps arg alive */
void cowrt_coro_switch(cowrt_goroutine to); /* may block; `to` is suspended, or is the caller */
void cowrt_coro_destroy(cowrt_goroutine suspended); /* makes no deferred call */

/* Has the coroutine switch to its last resumer when it ends, even if its starter is still there. */
void cowrt_coro_end_to_resumer(cowrt_goroutine coroutine);

/* As cowrt_coro_new, for a generator that is a part of the collected object `owner`. Once it has
 * switched back to its caller, its stack keeps objects alive only while the owner lives, and it is
 * destroyed after the owner has died. So keep the owner for as long as you may switch to it. */
cowrt_goroutine cowrt_coro_new_owned(void *owner, void (*body)(void *), void *arg);

/* Collects, and waits until the finalizers that are then due have run. Call it when something that
 * they release has run out, such as file descriptors. In a finalizer it only collects. May block. */
void cowrt_await_finalizers(void);

/* ---- Input and output ---- */

/* Blocks until a read, or a write, would not; false if the timeout passes first. A descriptor that
 * the host cannot poll is always ready. */
bool cowrt_wait_fd(int fd, bool write, int64_t timeout);

/* Whether libc's reads, writes, sleeps and polls, stdio's too, block only their goroutine, and so
 * are safepoints. By default they do, unless all of the program promises its roots. */
void cowrt_libc_may_switch(bool may);

/* ---- Diagnosis ---- */

size_t cowrt_goroutine_count(void); /* coroutines too */
size_t cowrt_timer_count(void);     /* pending timers, sleeps, timeouts, and alarms that are roots */

/* Lists each goroutine on standard error, with what it waits for and its stack. A safepoint. */
void cowrt_dump_goroutines(void);

/* A safepoint. Takes a heap snapshot if the host has asked for those, as `cowrt run --heap-snapshot` does. */
void cowrt_heap_snapshot(void);

/* Collects, lists the goroutines that wait for ever because nothing else can reach what they wait
 * on, and returns their number. They stay as they are. */
size_t cowrt_report_leaks(void);

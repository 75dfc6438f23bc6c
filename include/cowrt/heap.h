/* Weak references, finalizers, root callbacks and memory control. A call is a safepoint only if it
 * says so. */
#ifndef COWRT_H
#error "include <cowrt.h>, which includes this"
#endif

/* ---- Weak references ---- */

/* Gives its target, or key, until that dies, and null from then on. It is never 0. */
typedef uint32_t cowrt_weak;
cowrt_weak cowrt_weak_new(void *target);
void *cowrt_weak_get(cowrt_weak weak);
void cowrt_weak_free(cowrt_weak weak);

/* A weak reference to `key` that keeps `value` alive while the key lives. Unless `owner` is null,
 * it is as a part of that object: it keeps the value only while the owner lives too, and is freed
 * with the owner. */
cowrt_weak cowrt_ephemeron_new(void *owner, void *key, void *value);
void *cowrt_weak_value(cowrt_weak weak);
void cowrt_weak_set_value(cowrt_weak weak, void *value); /* does nothing once the key has died */

/* Sets *link to null when `target` dies. The link must be in memory that is not scanned, or it
 * keeps what it points at. It is forgotten then, or when the object that holds it dies. */
void cowrt_link_add(void **link, void *target);
bool cowrt_link_remove(void **link);

/* ---- Finalizers ----
 *
 * finalizer(object, data) is called once, after the object has become unreachable and weak
 * references to it are cleared. `data` is a root until then. Finalizers run one at a time on a
 * goroutine of their own; without the pass, inside a poll or a sleep. They may allocate, block, and
 * resurrect the object. Those of an earlier collection come first, and no other order holds.
 *
 * An allocation that would find no memory first lets those that are due run, and other goroutines
 * with them, unless preemption is disabled. So does a malloc that would fail, and the first
 * allocation after a malloc has collected. Those that are still due when the host next calls an
 * export run first, alone. */

void cowrt_finalizer_set(void *object, void (*finalizer)(void *, void *), void *data);
bool cowrt_finalizer_remove(void *object); /* false if it has none, or that is already due */

/* Gives an object one more finalizer. It may have any number, which the two calls above leave alone. */
void cowrt_finalizer_add(void *object, void (*finalizer)(void *, void *), void *data);

/* ---- Root callbacks ----
 *
 * callback(tracer, data) is called inside each pause that reads the roots, in the order of adding
 * and on no goroutine, and reports the program's own roots. It must return, within 64 KiB of stack
 * and a few hundred nested calls. Of cowrt it may call only cowrt_trace_range: not even malloc.
 * Polls in it do nothing. The program may be stopped at any safepoint, so keep what the callback
 * walks whole at each. `data` is a root. */

typedef struct cowrt_tracer cowrt_tracer;
void cowrt_add_root_callback(void (*callback)(cowrt_tracer *tracer, void *data), void *data);
bool cowrt_remove_root_callback(void (*callback)(cowrt_tracer *tracer, void *data), void *data);

/* Keeps what the aligned words of the range point at. It reads them now, so they may be locals. */
void cowrt_trace_range(cowrt_tracer *tracer, const void *start, size_t size);

/* ---- Single objects ---- */

/* Safepoints, as the calls without `try`, but null if the size cannot be had. */
void *cowrt_try_alloc(size_t size);
void *cowrt_try_alloc_noscan(size_t size);
void *cowrt_try_alloc_array(cowrt_layout layout, size_t count);

/* As cowrt_alloc_noscan, but the object may start with any bytes. That is quicker above 64 KiB. */
void *cowrt_alloc_unzeroed(size_t size);

/* A safepoint. Gives the object itself or a copy of the same kind or layout; new bytes are zero.
 * Stores into the result need the barrier, since it may be old. For null it is cowrt_alloc. */
void *cowrt_realloc(void *object, size_t size);
void cowrt_free(void *object); /* the object must not be used again; null is ignored */

void *cowrt_base(const void *address);  /* the start of the collected object there, or null */
size_t cowrt_size(const void *address); /* its usable size, or 0 */

/* A hash of the collected object there that does not depend on where it is, so a table keyed by it
 * has the same order in every replay. The first call for an object takes some 50 bytes, until the
 * object dies. Any other address is hashed as it is, and null gives 0. */
uint32_t cowrt_identity_hash(const void *object);

/* ---- Memory control ---- */

/* Limits on all memory that cowrt owns; 0 is none. Live objects may pass the soft one. */
void cowrt_set_soft_limit(size_t bytes);
void cowrt_set_hard_limit(size_t bytes);
void cowrt_set_frugal(bool frugal); /* a quarter of the room for garbage */

/* Memory elsewhere that objects have come to hold, or have let go. It hastens collection. */
void cowrt_adjust_external(int64_t bytes);

/* Makes a full collection due: in one pause if critical, and else in steps if there are barriers. */
void cowrt_memory_pressure(bool critical);

/* Between these no collection runs, not even one that is asked for. They nest. */
void cowrt_collect_disable(void);
void cowrt_collect_enable(void);

/* The bytes of objects that the last collection read for pointers. Those from
 * cowrt_alloc_noscan are never among them. */
size_t cowrt_scanned_bytes(void);

/* A safepoint. Gives the collector about this long, and says whether it has a use for more. */
bool cowrt_idle(int64_t nanoseconds);

/* These two callbacks run inside the call that allocates, with preemption disabled. If one polls, a
 * switch may follow in a call that allocates. They must return, and are not entered again until
 * they have. Null removes one. */

/* Called when a full collection has not made room for a collected object. It returns true if it
 * has dropped something or raised the limit, and cowrt then collects and tries again. */
void cowrt_on_out_of_memory(bool (*handler)(void));

/* Is told of one new object in about every `period` bytes, or of each if that is 1. `weight` is the
 * bytes allocated since the last. No collection runs until it returns. */
void cowrt_observe_allocations(size_t period,
                               void (*observer)(void *object, size_t size, uint64_t weight));

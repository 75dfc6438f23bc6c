/* The interface of Boehm's collector, on cowrt's. What is not declared in this directory is not
 * supported, and fails to link. docs/manual/boehm.md lists where the two collectors differ. */
#ifndef GC_H
#define GC_H

#include <stddef.h>

#if defined(GC_THREADS) || defined(GC_PTHREADS) || defined(GC_LINUX_THREADS)
#undef GC_THREADS
#undef GC_PTHREADS
#define GC_THREADS 1
#define GC_PTHREADS 1
#include <pthread.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define GC_VERSION_MAJOR 8
#define GC_VERSION_MINOR 2
#define GC_VERSION_MICRO 0
unsigned GC_get_version(void); /* those three, a byte each */

#define GC_API extern
#define GC_CALL
#define GC_CALLBACK
#define GC_ATTR_EXPLICIT explicit
#define GC_NOEXCEPT throw()
#define GC_GNUC_PREREQ(major, minor) (__GNUC__ * 100 + __GNUC_MINOR__ >= (major) * 100 + (minor))

typedef unsigned long GC_word;
typedef long GC_signed_word;
typedef void *GC_PTR;

void GC_init(void); /* optional */
int GC_is_init_called(void);

/* GC_INIT also acts on GC_MAXIMUM_HEAP_SIZE and GC_INITIAL_HEAP_SIZE, if they are defined. */
#ifdef GC_MAXIMUM_HEAP_SIZE
#define GC_INIT_LIMIT() GC_set_max_heap_size(GC_MAXIMUM_HEAP_SIZE)
#else
#define GC_INIT_LIMIT() (void)0
#endif
#ifdef GC_INITIAL_HEAP_SIZE
#define GC_INIT_SIZE()                          \
  (GC_get_heap_size() < (GC_INITIAL_HEAP_SIZE) \
       ? (void)GC_expand_hp((GC_INITIAL_HEAP_SIZE) - GC_get_heap_size()) : (void)0)
#else
#define GC_INIT_SIZE() (void)0
#endif
#define GC_INIT() (GC_init(), GC_INIT_LIMIT(), GC_INIT_SIZE())

/* A program may set these before GC_init, in place of calling their setters. */
extern int GC_all_interior_pointers, GC_dont_expand, GC_finalize_on_demand;
extern int GC_java_finalization, GC_no_dls;
extern GC_word GC_free_space_divisor;

/* ---- Allocation ----
 *
 * Each call is a safepoint, and may run finalizers. Memory is zeroed. If it cannot be had, the
 * result is that of the out-of-memory function, which by default is null. */

void *GC_malloc(size_t size) __attribute__((malloc));
void *GC_malloc_atomic(size_t size) __attribute__((malloc)); /* holds no pointers */
void *GC_malloc_uncollectable(size_t size);                  /* lives until GC_free */
void *GC_malloc_atomic_uncollectable(size_t size);
void *GC_memalign(size_t align, size_t size); /* null unless align is a power of two */
int GC_posix_memalign(void **out, size_t align, size_t size);
char *GC_strdup(const char *text);
char *GC_strndup(const char *text, size_t most);

/* Of the words in collected objects, only those that point into the first 4 KiB need keep these. */
void *GC_malloc_ignore_off_page(size_t size);
void *GC_malloc_atomic_ignore_off_page(size_t size);

/* Several objects as from GC_malloc, in a list that is linked by their first words. */
void *GC_malloc_many(size_t size);
#define GC_NEXT(object) (*(void **)(object))

/* Keeps the object's kind. For null it is GC_malloc, and for a size of 0 it is GC_free. */
void *GC_realloc(void *object, size_t size);
void GC_free(void *object);

void *GC_base(void *address); /* the start of the object there, or null */
size_t GC_size(const void *object);
int GC_is_heap_ptr(const void *address);

typedef void *(*GC_oom_func)(size_t size);
void GC_set_oom_fn(GC_oom_func handler);
GC_oom_func GC_get_oom_fn(void);
extern GC_oom_func GC_oom_fn;
void GC_abort_on_oom(void) __attribute__((noreturn));

/* While this is on, as it is at first, a pointer into an object or to its end keeps it. While it is
 * off, a word in a collected object need keep another only if it points at its start, or at most as
 * far into it as a registered displacement. */
void GC_set_all_interior_pointers(int on);
int GC_get_all_interior_pointers(void);
void GC_register_displacement(size_t offset);
#define GC_REGISTER_DISPLACEMENT(offset) GC_register_displacement(offset)

#define GC_MALLOC(size) GC_malloc(size)
#define GC_MALLOC_ATOMIC(size) GC_malloc_atomic(size)
#define GC_MALLOC_UNCOLLECTABLE(size) GC_malloc_uncollectable(size)
#define GC_MALLOC_ATOMIC_UNCOLLECTABLE(size) GC_malloc_atomic_uncollectable(size)
#define GC_MALLOC_IGNORE_OFF_PAGE(size) GC_malloc_ignore_off_page(size)
#define GC_MALLOC_ATOMIC_IGNORE_OFF_PAGE(size) GC_malloc_atomic_ignore_off_page(size)
#define GC_STRDUP(text) GC_strdup(text)
#define GC_STRNDUP(text, most) GC_strndup(text, most)
#define GC_REALLOC(object, size) GC_realloc(object, size)
#define GC_FREE(object) GC_free(object)
#define GC_NEW(type) ((type *)GC_malloc(sizeof(type)))
#define GC_NEW_ATOMIC(type) ((type *)GC_malloc_atomic(sizeof(type)))
#define GC_NEW_UNCOLLECTABLE(type) ((type *)GC_malloc_uncollectable(sizeof(type)))

/* ---- Collection ---- */

void GC_gcollect(void); /* then runs the finalizers that are due */
void GC_gcollect_and_unmap(void);
int GC_collect_a_little(void); /* collects if that is due or nearly so; always 0 */

void GC_disable(void); /* these nest */
void GC_enable(void);
int GC_is_disabled(void);

/* No collection runs until the call returns, and no poll switches to another goroutine. */
typedef void *(*GC_fn_type)(void *data);
void *GC_call_with_alloc_lock(GC_fn_type body, void *data);

void GC_alloc_lock(void); /* the same, until GC_alloc_unlock */
void GC_alloc_unlock(void);

void GC_set_max_heap_size(GC_word bytes); /* cowrt's hard limit; 0 is none */
int GC_expand_hp(size_t bytes);           /* 0 if memory cannot grow by that much */
void GC_set_free_space_divisor(GC_word divisor); /* above 6, the heap is frugal */
GC_word GC_get_free_space_divisor(void);
void GC_set_dont_expand(int on); /* so it is while this is on */
int GC_get_dont_expand(void);

/* ---- Roots ---- */

void GC_add_roots(void *start, void *end);
void GC_remove_roots(void *start, void *end); /* each range that lies wholly within */
void GC_clear_roots(void);                    /* all ranges; static data stays a root */

void GC_noop1(GC_word word);
#define GC_reachable_here(pointer) GC_noop1((GC_word)(pointer))

typedef GC_word GC_hidden_pointer;
#define GC_HIDE_POINTER(pointer) (~(GC_hidden_pointer)(pointer))
#define GC_REVEAL_POINTER(hidden) ((void *)GC_HIDE_POINTER(hidden))

/* ---- Finalizers ----
 *
 * An object's finalizer waits while the object can be reached from one whose ordered finalizer has
 * yet to run, itself included. A null finalizer removes one. The last two arguments, unless null,
 * receive what was registered before. `data` is a root. */

typedef void (*GC_finalization_proc)(void *object, void *data);
void GC_register_finalizer(void *object, GC_finalization_proc finalizer, void *data,
                           GC_finalization_proc *old_finalizer, void **old_data);

/* Ordered, but for the object's own pointers into itself. */
void GC_register_finalizer_ignore_self(void *object, GC_finalization_proc finalizer, void *data,
                                       GC_finalization_proc *old_finalizer, void **old_data);

/* Holds up no other. */
void GC_register_finalizer_no_order(void *object, GC_finalization_proc finalizer, void *data,
                                    GC_finalization_proc *old_finalizer, void **old_data);

#define GC_REGISTER_FINALIZER GC_register_finalizer
#define GC_REGISTER_FINALIZER_IGNORE_SELF GC_register_finalizer_ignore_self
#define GC_REGISTER_FINALIZER_NO_ORDER GC_register_finalizer_no_order

int GC_should_invoke_finalizers(void);
int GC_invoke_finalizers(void); /* how many ran */

/* On demand, only GC_invoke_finalizers runs them, and the notifier is told that some are due, at
 * most once for each collection. */
void GC_set_finalize_on_demand(int on);
int GC_get_finalize_on_demand(void);
typedef void (*GC_finalizer_notifier_proc)(void);
void GC_set_finalizer_notifier(GC_finalizer_notifier_proc notifier);
GC_finalizer_notifier_proc GC_get_finalizer_notifier(void);
extern GC_finalizer_notifier_proc GC_finalizer_notifier;

/* ---- Disappearing links ----
 *
 * *link becomes null when the target is found dead, before any finalizer is considered. Unless it
 * is hidden or in an atomic object, a pointer in the link keeps its target. */

#define GC_SUCCESS 0
#define GC_DUPLICATE 1
#define GC_NO_MEMORY 2
#define GC_UNIMPLEMENTED 3
#define GC_NOT_FOUND 4

int GC_general_register_disappearing_link(void **link, const void *target);
int GC_register_disappearing_link(void **link); /* the target is the object that holds it */
int GC_unregister_disappearing_link(void **link); /* 1 if it was registered */
int GC_move_disappearing_link(void **from, void **to);
#define GC_GENERAL_REGISTER_DISAPPEARING_LINK GC_general_register_disappearing_link

/* ---- Statistics ---- */

size_t GC_get_heap_size(void);  /* all that cowrt owns: memory from malloc and stacks too */
size_t GC_get_memory_use(void); /* the blocks of that which are in use */
size_t GC_get_free_bytes(void); /* the rest */
size_t GC_get_unmapped_bytes(void);
size_t GC_get_bytes_since_gc(void);
size_t GC_get_total_bytes(void);
size_t GC_get_expl_freed_bytes_since_gc(void); /* since its first call, in truth */
GC_word GC_get_gc_no(void);
void GC_get_heap_usage_safe(GC_word *heap_size, GC_word *free_bytes, GC_word *unmapped_bytes,
                            GC_word *bytes_since_gc, GC_word *total_bytes); /* any may be null */

struct GC_prof_stats_s {
  GC_word heapsize_full, free_bytes_full, unmapped_bytes;
  GC_word bytes_allocd_since_gc, allocd_bytes_before_gc;
  GC_word non_gc_bytes; /* 0: uncollectable objects count as live ones */
  GC_word gc_no, markers_m1;
  /* These are not measured, and are all ones. */
  GC_word bytes_reclaimed_since_gc, reclaimed_bytes_before_gc;
  GC_word expl_freed_bytes_since_gc, obtained_from_os_bytes;
};
size_t GC_get_prof_stats(struct GC_prof_stats_s *out, size_t size); /* the bytes that are known */

/* ---- Threads ----
 *
 * Every thread and goroutine may use the collector at any time, so none needs these. */

struct GC_stack_base {
  void *mem_base;
};
int GC_get_stack_base(struct GC_stack_base *out); /* GC_UNIMPLEMENTED in a plain goroutine */
void *GC_get_my_stackbottom(struct GC_stack_base *out);
void GC_set_stackbottom(void *thread, const struct GC_stack_base *base);
typedef void *(*GC_stack_base_func)(struct GC_stack_base *base, void *data);
void *GC_call_with_stack_base(GC_stack_base_func body, void *data);
void *GC_do_blocking(GC_fn_type body, void *data);
void *GC_call_with_gc_active(GC_fn_type body, void *data);

void GC_allow_register_threads(void);
int GC_register_my_thread(const struct GC_stack_base *base);
int GC_unregister_my_thread(void);
int GC_thread_is_registered(void);
void GC_stop_world_external(void); /* no poll switches goroutines until the world is started */
void GC_start_world_external(void);

#ifdef GC_THREADS
int GC_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int GC_pthread_join(pthread_t, void **);
int GC_pthread_detach(pthread_t);
int GC_pthread_cancel(pthread_t);
void GC_pthread_exit(void *) __attribute__((noreturn));
int GC_pthread_sigmask(int, const sigset_t *, sigset_t *);
#endif

/* ---- Builds with GC_DEBUG ----
 *
 * These are the plain calls. COWRT=gcstress=1,verify=1 is what finds faults here. */

#define GC_EXTRAS __FILE__, __LINE__
#define GC_EXTRA_PARAMS const char *file, int line
void *GC_debug_malloc(size_t size, GC_EXTRA_PARAMS);
void *GC_debug_malloc_atomic(size_t size, GC_EXTRA_PARAMS);
void *GC_debug_malloc_uncollectable(size_t size, GC_EXTRA_PARAMS);
void *GC_debug_malloc_atomic_uncollectable(size_t size, GC_EXTRA_PARAMS);
void *GC_debug_malloc_ignore_off_page(size_t size, GC_EXTRA_PARAMS);
void *GC_debug_malloc_atomic_ignore_off_page(size_t size, GC_EXTRA_PARAMS);
void *GC_debug_malloc_replacement(size_t size);
char *GC_debug_strdup(const char *text, GC_EXTRA_PARAMS);
char *GC_debug_strndup(const char *text, size_t most, GC_EXTRA_PARAMS);
void *GC_debug_realloc(void *object, size_t size, GC_EXTRA_PARAMS);
void *GC_debug_realloc_replacement(void *object, size_t size);
void GC_debug_free(void *object);
void GC_debug_register_displacement(size_t offset);
void GC_debug_end_stubborn_change(const void *object);
void GC_debug_ptr_store_and_dirty(void *slot, const void *value);
void GC_debug_register_finalizer(void *, GC_finalization_proc, void *, GC_finalization_proc *, void **);
void GC_debug_register_finalizer_ignore_self(void *, GC_finalization_proc, void *,
                                             GC_finalization_proc *, void **);
void GC_debug_register_finalizer_no_order(void *, GC_finalization_proc, void *,
                                          GC_finalization_proc *, void **);
void GC_printf(const char *format, ...); /* as printf */

/* ---- Calls that have nothing to do here ---- */

void GC_end_stubborn_change(const void *object); /* every store has a barrier already */
void GC_ptr_store_and_dirty(void *slot, const void *value);
void GC_set_manual_vdb_allowed(int on);
#define GC_END_STUBBORN_CHANGE(object) ((void)(object))
#define GC_PTR_STORE_AND_DIRTY(slot, value) GC_ptr_store_and_dirty(slot, value)

int GC_get_parallel(void); /* no other thread helps to mark */
void GC_set_markers_count(unsigned count);
void GC_start_mark_threads(void);
int GC_get_find_leak(void); /* always 0 */

void GC_set_java_finalization(int on); /* a finalizer always finds its object whole */
int GC_get_java_finalization(void);
void GC_set_handle_fork(int on);       /* there is no fork */
void GC_set_no_dls(int on);            /* nor are there dynamic libraries */
int GC_get_no_dls(void);
extern char *GC_stackbottom;           /* cowrt knows every stack */
void GC_enable_incremental(void);      /* collection is incremental without it */
int GC_is_incremental_mode(void);

typedef void (*GC_warn_proc)(char *format, GC_word argument); /* there are no warnings */
void GC_set_warn_proc(GC_warn_proc warn);
GC_warn_proc GC_get_warn_proc(void);
void GC_ignore_warn_proc(char *format, GC_word argument);

#ifdef __cplusplus
}
#endif

#endif

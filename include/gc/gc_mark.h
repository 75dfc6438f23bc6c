/* The part of Boehm's interface that runs inside a collection. */
#ifndef GC_MARK_H
#define GC_MARK_H

#include "gc.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Both are called, in this order, in each pause that reads the roots. They are root callbacks, as
 * <cowrt/heap.h> describes those, so they may not even call malloc. */
typedef void (*GC_start_callback_proc)(void);
void GC_set_start_callback(GC_start_callback_proc callback);
GC_start_callback_proc GC_get_start_callback(void);

typedef void (*GC_push_other_roots_proc)(void);
void GC_set_push_other_roots(GC_push_other_roots_proc callback);
GC_push_other_roots_proc GC_get_push_other_roots(void);

/* For those callbacks and for mark procedures: these keep what the words of the range point at now. */
void GC_push_all(void *start, void *end);
void GC_push_all_eager(void *start, void *end);
void GC_push_conditional(void *start, void *end, int all);
void GC_set_mark_bit(const void *object); /* keeps it, and what it points at */
int GC_is_marked(const void *object);     /* so far in this collection */

/* ---- Descriptors, which say where an object's pointers are ---- */

#define GC_DS_TAG_BITS 2
#define GC_DS_TAGS 3
#define GC_DS_LENGTH 0     /* the rest is how many bytes at the start may be pointers */
#define GC_DS_BITMAP 1     /* the rest has a bit for each word, from the highest */
#define GC_DS_PROC 2       /* see GC_MAKE_PROC */
#define GC_DS_PER_OBJECT 3 /* the rest is where the object, or its type, has the descriptor */
#define GC_INDIR_PER_OBJ_BIAS 0x10

/* ---- Mark procedures ----
 *
 * A procedure passes each pointer of its object to GC_MARK_AND_PUSH, and returns what that gave last.
 * It is a root callback, and is called for every live object of its kind in each collection. */

struct GC_ms_entry;
typedef struct GC_ms_entry *(*GC_mark_proc)(GC_word *object, struct GC_ms_entry *top,
                                            struct GC_ms_entry *limit, GC_word argument);
unsigned GC_new_proc(GC_mark_proc procedure);
unsigned GC_new_proc_inner(GC_mark_proc procedure);

#define GC_LOG_MAX_MARK_PROCS 6
#define GC_MAX_MARK_PROCS (1 << GC_LOG_MAX_MARK_PROCS)
#define GC_PROC_BYTES 100
#define GC_MAKE_PROC(procedure, argument) \
  (((GC_word)(argument) << GC_LOG_MAX_MARK_PROCS | (procedure)) << GC_DS_TAG_BITS | GC_DS_PROC)

struct GC_ms_entry *GC_mark_and_push(void *object, struct GC_ms_entry *top, struct GC_ms_entry *limit,
                                     void **source);
#define GC_MARK_AND_PUSH(object, top, limit, source) GC_mark_and_push(object, top, limit, source)
extern void *GC_least_plausible_heap_addr, *GC_greatest_plausible_heap_addr;

/* ---- Kinds ----
 *
 * A kind is a descriptor, to which each object's size is added if `adds_size`. Kinds 0 and 1 are
 * those of GC_malloc_atomic and GC_malloc. */

void **GC_new_free_list(void); /* only to be passed on */
void **GC_new_free_list_inner(void);
unsigned GC_new_kind(void **free_list, GC_word descriptor, int adds_size, int clears);
unsigned GC_new_kind_inner(void **free_list, GC_word descriptor, int adds_size, int clears);
void *GC_generic_malloc(size_t size, int kind);
void *GC_generic_malloc_ignore_off_page(size_t size, int kind);

size_t GC_get_debug_header_size(void); /* always 0 */
#define GC_USR_PTR_FROM_BASE(object) ((void *)(object))

#ifdef __cplusplus
}
#endif

#endif

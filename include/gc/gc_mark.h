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

/* For those callbacks: keeps what the words of the range point at now. */
void GC_push_all(void *start, void *end);
void GC_push_all_eager(void *start, void *end);

#ifdef __cplusplus
}
#endif

#endif

/* Each workload here is one source for cowrt and, with -DMALLOC, for `malloc` and `free`. */
#include "stopwatch.h"

#ifdef MALLOC
#define NEW(size) malloc(size)
#define RAW(size) malloc(size)
#define ZEROED(size) calloc(1, size)
#define RAW_ZEROED(size) calloc(1, size)
#define GROW(block, size) realloc(block, size)
#define FREE(block) free(block)
#define MANUAL 1
#else
#include <cowrt.h>
#define NEW(size) cowrt_alloc(size)
#define RAW(size) cowrt_alloc_noscan(size)
#define ZEROED(size) cowrt_alloc(size)
#define RAW_ZEROED(size) cowrt_alloc_noscan(size)
#define GROW(block, size) cowrt_realloc(block, size)
#define FREE(block) ((void)0)
#define MANUAL 0
#endif

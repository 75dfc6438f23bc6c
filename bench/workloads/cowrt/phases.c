/* The work of ../c/phases.c, with nothing freed by hand. */
#include <cowrt.h>

#define ALLOCATE cowrt_alloc_noscan
#define ALLOCATE_TABLE cowrt_alloc
#define RELEASE (void)
#include "../c/phases.c"

/* Linked with vm.c, this leaves the collector out. */
#include <stdlib.h>

void *GC_malloc(size_t size) { return malloc(size); }

/* Prints how often its constructor ran, and leaves the flush to the exit handlers. */
#include <stdio.h>

static volatile int runs;

__attribute__((constructor)) static void count(void) { runs++; }

#ifdef COLLECT
#include <cowrt.h>
__attribute__((constructor)) static void allocate(void) {
  cowrt_alloc(8);
  cowrt_collect();
}
#endif

int main(void) { printf("%d", runs); }

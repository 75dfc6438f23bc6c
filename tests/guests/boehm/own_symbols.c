/* Defines what the runtime has too: a part of Boehm's interface, and a helper of LLVM's. */
#include <gc.h>

#include "../check.h"

static int calls;

char *GC_stackbottom = "own";
void GC_init(void) { calls++; }
#ifdef OWN_COLLECTOR
void *GC_malloc(size_t size) { return cowrt_alloc(size); }
#endif

/* As Crystal's does, it may allocate, and so suspend. */
__int128 __multi3(UNUSED __int128 a, UNUSED __int128 b) {
  opaque(cowrt_alloc(8));
  return calls++;
}

int main(void) {
  GC_INIT();
  CHECK(cowrt_base(GC_MALLOC(8)) && strcmp(GC_stackbottom, "own") == 0);
  /* The collector multiplies wide as it plans idle work. */
  cowrt_idle(MILLISECOND);
  CHECK_EQ(calls, 1);
  puts("ok");
}

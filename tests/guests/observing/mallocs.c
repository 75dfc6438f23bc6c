/* A known split of `malloc`'s family: 24 MiB for each function. With COLLECTS, `collected` has as much. */
#include "../check.h"

enum { BYTES = 24 * MIB };

NOINLINE static void plain(void) { free(opaque(malloc(128))); }
NOINLINE static void zeroed(void) { free(opaque(calloc(16, 8))); }
NOINLINE static void aligned(void) { free(opaque(aligned_alloc(64, 128))); }

/* Only a block that moves is allocated anew. */
NOINLINE static void moved(void) { free(opaque(realloc(opaque(realloc(opaque(NULL), 128)), 127))); }

NOINLINE static void collected(void) {
#ifdef COLLECTS
  opaque(cowrt_alloc(128));
#endif
}

int main(void) {
  CHECK(!opaque(malloc(-4096)));
  for (int i = 0; i < BYTES / 128; i++) plain(), zeroed(), aligned(), moved(), collected();
}

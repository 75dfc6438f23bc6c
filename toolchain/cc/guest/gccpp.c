/* What -lgccpp adds: C++'s global `new` and `delete`, on uncollectable objects. They have the names
 * that C++ gives them where size_t is `unsigned long`, as on both kinds of wasm. */
#include <gc.h>

#define WEAK __attribute__((weak))

/* std::__throw_bad_alloc, which aborts if the C++ library has no exceptions. */
_Noreturn void _ZSt17__throw_bad_allocv(void);

WEAK void _Z18GC_throw_bad_allocv(void) { _ZSt17__throw_bad_allocv(); }

static void *allocate(size_t size) {
  void *object = GC_malloc_uncollectable(size);
  if (!object) _ZSt17__throw_bad_allocv();
  return object;
}

WEAK void *_Znwm(size_t size) { return allocate(size); }
WEAK void *_Znam(size_t size) { return allocate(size); }
WEAK void _ZdlPv(void *object) { GC_free(object); }
WEAK void _ZdaPv(void *object) { GC_free(object); }
WEAK void _ZdlPvm(void *object, size_t size) { GC_free(object); }
WEAK void _ZdaPvm(void *object, size_t size) { GC_free(object); }

/* Those of the library would use malloc where it has no exceptions. */
WEAK void *_ZnwmRKSt9nothrow_t(size_t size, void *tag) { return GC_malloc_uncollectable(size); }
WEAK void *_ZnamRKSt9nothrow_t(size_t size, void *tag) { return GC_malloc_uncollectable(size); }

// What gc_cpp.h and gc_allocator.h share.
#ifndef GC_NEW_H
#define GC_NEW_H

#include <new>

#include "gc.h"

// An allocation's result, which C++ does not allow to be null.
inline void *GC_or_bad_alloc(void *object) {
  if (object) return object;
#if defined(__cpp_exceptions) && (defined(__WASM_EXCEPTIONS__) || defined(__USING_WASM_EXCEPTIONS__)) && \
    !defined(GC_NEW_ABORTS_ON_OOM)
  throw std::bad_alloc();
#else
  GC_abort_on_oom();
#endif
}

#endif

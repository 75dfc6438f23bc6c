// Collected objects in C++.
//
//   struct Node : gc { ... };            `new Node` is collected, and no destructor runs
//   struct File : gc_cleanup { ... };    the same, and its destructor runs once it has died
//   new (UseGC) Other                    the same for any class, with a finalizer if one is given
//
// `delete` frees such an object at once. With -lgccpp, plain `new` gives uncollectable objects, so
// that plain `delete` takes any kind.
#ifndef GC_CPP_H
#define GC_CPP_H

#include "gc_new.h"

#ifdef GC_NAMESPACE
#define GC_NS_QUALIFY(name) boehmgc::name
namespace boehmgc {
#else
#define GC_NS_QUALIFY(name) name
#endif

enum GCPlacement {
  UseGC,
#ifndef GC_NAME_CONFLICT
  GC = UseGC,
#endif
  NoGC,
  PointerFreeGC,
  PointerFreeNoGC
};

extern "C" typedef void (*GCCleanUpFunc)(void *object, void *data);

inline void *GC_place(size_t size, GCPlacement placement) {
  if (placement == UseGC) return GC_or_bad_alloc(GC_malloc(size));
  if (placement == PointerFreeGC) return GC_or_bad_alloc(GC_malloc_atomic(size));
  return GC_or_bad_alloc(placement == NoGC ? GC_malloc_uncollectable(size)
                                           : GC_malloc_atomic_uncollectable(size));
}

class gc {
 public:
#define GC_OPERATORS(suffix)                                                                  \
  void *operator new suffix(size_t size) { return GC_or_bad_alloc(GC_malloc(size)); }         \
  void *operator new suffix(size_t size, GCPlacement where) { return GC_place(size, where); } \
  void *operator new suffix(size_t, void *place) GC_NOEXCEPT { return place; }                \
  void operator delete suffix(void *object) GC_NOEXCEPT { GC_free(object); }                  \
  void operator delete suffix(void *object, GCPlacement) GC_NOEXCEPT { GC_free(object); }     \
  void operator delete suffix(void *, void *) GC_NOEXCEPT {}
  GC_OPERATORS()
  GC_OPERATORS([])
#undef GC_OPERATORS
};

class gc_cleanup : virtual public gc {
 public:
  // Of several such parts in one object, the first to be built destroys it.
  gc_cleanup() {
    char *start = static_cast<char *>(GC_base(this));
    if (!start) return;
    GC_finalization_proc earlier;
    void *data, *offset = reinterpret_cast<void *>(reinterpret_cast<char *>(this) - start);
    GC_register_finalizer_ignore_self(start, destroy, offset, &earlier, &data);
    if (earlier) GC_register_finalizer_ignore_self(start, earlier, data, NULL, NULL);
  }

  virtual ~gc_cleanup() {
    if (void *start = GC_base(this)) GC_register_finalizer_ignore_self(start, NULL, NULL, NULL, NULL);
  }

 private:
  static void destroy(void *start, void *offset) {
    void *part = static_cast<char *>(start) + reinterpret_cast<size_t>(offset);
    static_cast<gc_cleanup *>(part)->~gc_cleanup();
  }
};

#ifdef GC_NAMESPACE
}
#endif

inline void *operator new(size_t size, GC_NS_QUALIFY(GCPlacement) where,
                          GC_NS_QUALIFY(GCCleanUpFunc) finalizer = NULL, void *data = NULL) {
  void *object = GC_NS_QUALIFY(GC_place)(size, where);
  if (finalizer && where == GC_NS_QUALIFY(UseGC))
    GC_register_finalizer_ignore_self(object, finalizer, data, NULL, NULL);
  return object;
}

inline void *operator new[](size_t size, GC_NS_QUALIFY(GCPlacement) where,
                            GC_NS_QUALIFY(GCCleanUpFunc) finalizer = NULL, void *data = NULL) {
  return operator new(size, where, finalizer, data);
}

// These are called if a constructor throws.
inline void operator delete(void *object, GC_NS_QUALIFY(GCPlacement), GC_NS_QUALIFY(GCCleanUpFunc),
                            void *) GC_NOEXCEPT {
  GC_register_finalizer_ignore_self(object, NULL, NULL, NULL, NULL);
  GC_free(object);
}

inline void operator delete[](void *object, GC_NS_QUALIFY(GCPlacement) where,
                              GC_NS_QUALIFY(GCCleanUpFunc) finalizer, void *data) GC_NOEXCEPT {
  operator delete(object, where, finalizer, data);
}

#endif

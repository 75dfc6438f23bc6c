// Allocators for the standard containers.
//
//   gc_allocator                   collected memory
//   gc_allocator_ignore_off_page   the same, kept only by a pointer near its start
//   traceable_allocator            memory that is scanned, and lives until it is deallocated
//
// Collected memory for a type that is declared with GC_DECLARE_PTRFREE is not scanned.
#ifndef GC_ALLOCATOR_H
#define GC_ALLOCATOR_H

#include "gc_new.h"

#ifdef GC_NAMESPACE_ALLOCATOR
namespace boehmgc {
#endif

struct GC_true_type {
  enum { value = 1 };
};
struct GC_false_type {
  enum { value = 0 };
};

template <class T> struct GC_type_traits {
  GC_false_type GC_is_ptr_free;
};

#define GC_DECLARE_PTRFREE(T) \
  template <> struct GC_type_traits<T> { GC_true_type GC_is_ptr_free; }

GC_DECLARE_PTRFREE(char);
GC_DECLARE_PTRFREE(signed char);
GC_DECLARE_PTRFREE(unsigned char);
GC_DECLARE_PTRFREE(short);
GC_DECLARE_PTRFREE(unsigned short);
GC_DECLARE_PTRFREE(int);
GC_DECLARE_PTRFREE(unsigned);
GC_DECLARE_PTRFREE(long);
GC_DECLARE_PTRFREE(unsigned long);
GC_DECLARE_PTRFREE(float);
GC_DECLARE_PTRFREE(double);
GC_DECLARE_PTRFREE(long double);

// All that the three have in common. `Scanned` and `Unscanned` allocate.
template <class T, template <class> class Allocator, void *Scanned(size_t), void *Unscanned(size_t)>
struct GC_allocator_base {
  typedef T value_type;
  typedef T *pointer;
  typedef const T *const_pointer;
  typedef size_t size_type;
  typedef ptrdiff_t difference_type;
  template <class Other> struct rebind {
    typedef Allocator<Other> other;
  };

  T *allocate(size_t count, const void * = NULL) {
    size_t size = count > max_size() ? size_t(-1) : count * sizeof(T);
    bool holds_no_pointers = GC_type_traits<T>().GC_is_ptr_free.value;
    return static_cast<T *>(GC_or_bad_alloc(holds_no_pointers ? Unscanned(size) : Scanned(size)));
  }
  void deallocate(T *block, size_t) GC_NOEXCEPT { GC_free(block); }
  size_t max_size() const GC_NOEXCEPT { return size_t(-1) / sizeof(T); }
};

#define GC_DEFINE_ALLOCATOR(Name, scanned, unscanned)                                              \
  template <class T> struct Name : GC_allocator_base<T, Name, scanned, unscanned> {                \
    Name() GC_NOEXCEPT {}                                                                          \
    template <class Other> Name(const Name<Other> &) GC_NOEXCEPT {}                                \
  };                                                                                               \
  template <class A, class B> bool operator==(const Name<A> &, const Name<B> &) { return true; }   \
  template <class A, class B> bool operator!=(const Name<A> &, const Name<B> &) { return false; }

GC_DEFINE_ALLOCATOR(gc_allocator, GC_malloc, GC_malloc_atomic)
GC_DEFINE_ALLOCATOR(gc_allocator_ignore_off_page, GC_malloc_ignore_off_page,
                    GC_malloc_atomic_ignore_off_page)
GC_DEFINE_ALLOCATOR(traceable_allocator, GC_malloc_uncollectable, GC_malloc_atomic_uncollectable)
#undef GC_DEFINE_ALLOCATOR

#ifdef GC_NAMESPACE_ALLOCATOR
}
#endif

#endif

/* The write barrier, for code that calls it itself. Other code gets it from the pass. */
#ifndef COWRT_H
#error "include <cowrt.h>, which includes this"
#endif

/* At file scope: promises that this file uses the calls below for each pointer that it stores in a
 * collected object, unless that pointer is null or the object was allocated since the last
 * safepoint. The file then gets no inserted polls. If all of a program's objects promise this,
 * the pass inserts no barrier of its own. COWRT=gcstress=1,verify=1 names a missed barrier.
 *
 * Channels and select see to what they copy. What libc and other calls write is the caller's. */
#define COWRT_PROMISE_BARRIERS \
  __asm__(".section .custom_section.cowrt.object,\"\",@\n.ascii \"barriers \"\n.text")

/* Neither is a safepoint, and both may be given any memory. */
void cowrt_write(void **slot, void *value);             /* *slot = value; the slot is aligned */
void cowrt_write_range(const void *start, size_t size); /* after a copy into one object */

/* Needs the pass. Promises that from now on no goroutine stores a pointer into the stack of another,
 * frames of roots included, except by sending to it. Pauses then skip every goroutine that has not
 * run since it was scanned, and not only those without a linear stack. */
void cowrt_promise_private_stacks(void);

/* The fast path, and what it reads of the heap. */
#define COWRT_BLOCK_SHIFT 13
extern struct cowrt_heap_start {
  uintptr_t runs[1040], base, blocks;
  const uint8_t *guards;
} cowrt_heap;
void cowrt_write_slow(void **slot);

static inline __attribute__((always_inline)) void cowrt_write_inline(void **slot, void *value) {
  typedef void *__attribute__((may_alias)) any_pointer;
  *(any_pointer *)slot = value;
  uintptr_t block = ((uintptr_t)slot - cowrt_heap.base) >> COWRT_BLOCK_SHIFT;
  if (block < cowrt_heap.blocks && cowrt_heap.guards[block]) cowrt_write_slow(slot);
}
#define cowrt_write(slot, value) cowrt_write_inline(slot, value)

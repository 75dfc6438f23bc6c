/* cowrt: a collector, preemption and goroutines for WebAssembly guests.
 *
 * `main` is the first goroutine, and the program ends when it returns. A fatal condition prints
 * "cowrt: " and its cause on standard error, then exits with status 2.
 *
 * A safepoint is a place where a collection may run: a poll, a call that allocates collected
 * memory, and a call that may block. Goroutines switch only at polls and in calls that may block.
 * As with threads, a variable that one goroutine waits on and another sets must be volatile or
 * atomic. */
#ifndef COWRT_H
#define COWRT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Collected memory ----
 *
 * An object lives while a root or a live object points at any of its bytes. These calls never
 * return null: a size that cannot be had is fatal. A size of 0 gives a distinct object. Objects are
 * aligned to 8 bytes, and to 16 if their size is a multiple of 16. */

void *cowrt_alloc(size_t size);        /* zeroed; any word may be a pointer */
void *cowrt_alloc_noscan(size_t size); /* zeroed; holds no pointers */
void *cowrt_alloc_aligned(size_t align, size_t size); /* as cowrt_alloc; align is a power of two */

/* Says which words of a struct of `size` bytes are pointers: word i is one if bit i % 8 of
 * pointer_bits[i / 8] is set. The bits are copied, and equal descriptions give the same layout. */
typedef uint32_t cowrt_layout;
cowrt_layout cowrt_layout_new(size_t size, const uint8_t *pointer_bits);
void *cowrt_alloc_struct(cowrt_layout layout);              /* zeroed */
void *cowrt_alloc_array(cowrt_layout layout, size_t count); /* zeroed */

void cowrt_collect(void);      /* a full collection */
size_t cowrt_live_bytes(void); /* as of the last full collection */

typedef struct cowrt_stats {
  uint64_t collections;
  uint64_t allocated_bytes; /* collected memory handed out since the start */
  uint64_t live_bytes;      /* collected memory kept by the last full collection */
  uint64_t live_objects;
  uint64_t heap_bytes;      /* all memory that cowrt owns, free or not */
  uint64_t minor_collections; /* not counted in `collections` */
} cowrt_stats;
void cowrt_read_stats(cowrt_stats *out);
uint64_t cowrt_allocated_objects(void); /* collected objects handed out since the start */

/* Collects, then checks the heap with a second, slow trace. A fault is fatal. */
void cowrt_verify_heap(void);

/* ---- Roots ----
 *
 * By default locals, stacks, writable data and memory from malloc are roots. */

void cowrt_pin(void *object); /* counted; a root until unpinned */
void cowrt_unpin(void *object);

/* Every aligned word of the range is a root until the range is removed by its start. */
void cowrt_add_roots(const void *start, size_t size);
void cowrt_remove_roots(const void *start);

/* The root chain is LLVM's shadow stack. Each goroutine has its own. A root may be null, interior,
 * or outside the heap. */
typedef struct cowrt_root_map {
  uint32_t root_count, meta_count;
} cowrt_root_map;
typedef struct cowrt_root_frame {
  struct cowrt_root_frame *next;
  const cowrt_root_map *map; /* followed by map->root_count roots */
} cowrt_root_frame;
extern cowrt_root_frame *llvm_gc_root_chain;

/* For non-local exits: save the chain where the exit will land, and restore it on landing. */
cowrt_root_frame *cowrt_roots_save(void);
void cowrt_roots_restore(cowrt_root_frame *saved);

/* Declares `void *name[count]`, all null, whose elements are roots until the end of the block. */
#define COWRT_ROOTS(name, count)                                                        \
  static const cowrt_root_map name##_cowrt_map = {(count), 0};                          \
  struct {                                                                              \
    cowrt_root_frame frame;                                                             \
    void *roots[count];                                                                 \
  } name##_cowrt = {{llvm_gc_root_chain, &name##_cowrt_map}, {0}};                      \
  cowrt_root_frame *name##_cowrt_top __attribute__((cleanup(cowrt_roots_pop), unused)) = \
      llvm_gc_root_chain = &name##_cowrt.frame;                                         \
  void **const name = name##_cowrt.roots

static inline __attribute__((always_inline)) void cowrt_roots_pop(cowrt_root_frame **top) {
  llvm_gc_root_chain = (*top)->next;
}

/* At file scope: promises that at every safepoint, each object that this file still needs is
 * reachable from the root chain, writable data, a pin or a registered range. The file then gets no
 * inserted polls. If all of a program's objects promise this, their locals and stacks and memory
 * from malloc are not scanned. */
#define COWRT_PROMISE_ROOTS \
  __asm__(".section .custom_section.cowrt.object,\"\",@\n.ascii \"roots \"\n.text")

#include "cowrt/barrier.h"
#include "cowrt/heap.h"

/* ---- Polls, time and timers ---- */

void cowrt_poll(void);
void cowrt_sleep(int64_t nanoseconds); /* may block */
int64_t cowrt_now(void);               /* monotonic nanoseconds */

/* Before a function: it gets no inserted polls, and is not inlined into one that does. */
#define COWRT_NOSPLIT __attribute__((noinline, annotate("cowrt_nosplit")))

/* Between these, no poll switches away from the goroutine, though one may collect and a call that
 * blocks still does. They nest. A switch that was put off happens at the last enable. */
void cowrt_preempt_disable(void);
void cowrt_preempt_enable(void); /* may block */

/* Calls callback(arg) once, no sooner than `nanoseconds` from now, and keeps arg alive until then.
 * The callback runs as a new goroutine; without the pass, inside a poll or a sleep. */
typedef uint64_t cowrt_timer;
cowrt_timer cowrt_timer_start(int64_t nanoseconds, void (*callback)(void *), void *arg);
bool cowrt_timer_stop(cowrt_timer timer); /* false if it has fired or was stopped */

#ifdef COWRT_NO_PASS
/* `cowrt cc --no-pass` defines COWRT_NO_PASS: with no pass to inline polls, the header does. */
extern int32_t cowrt_poll_budget;
void cowrt_poll_slow(void);
#define cowrt_poll() (__builtin_expect(--cowrt_poll_budget <= 0, 0) ? cowrt_poll_slow() : (void)0)
#endif

/* ---- Goroutines: these, and all below, need the pass ---- */

void cowrt_go(void (*body)(void *), void *arg); /* keeps arg alive */
void cowrt_yield(void);                         /* may block */

/* ---- Channels ----
 *
 * They mean what they do in Go. Sending on a closed channel, and closing one twice or a null one,
 * panic, and so does making one of 2 GiB or more. A null channel blocks for ever. `out` may be null,
 * to drop the value; it is zeroed when the result is false. */

typedef struct cowrt_chan cowrt_chan; /* collected; elements may hold pointers */
cowrt_chan *cowrt_chan_new(size_t element_size, size_t capacity);
cowrt_chan *cowrt_chan_new_of(cowrt_layout element, size_t capacity); /* its buffer has the layout */
void cowrt_chan_send(cowrt_chan *chan, const void *value); /* may block */
bool cowrt_chan_recv(cowrt_chan *chan, void *out); /* may block; false once closed and drained */
void cowrt_chan_close(cowrt_chan *chan);
size_t cowrt_chan_len(cowrt_chan *chan);
size_t cowrt_chan_cap(cowrt_chan *chan);

#include "cowrt/goroutine.h"
#include "cowrt/host.h"
#include "cowrt/panic.h"
#include "cowrt/select.h"
#include "cowrt/sync.h"

#ifdef __cplusplus
}
#endif

#endif

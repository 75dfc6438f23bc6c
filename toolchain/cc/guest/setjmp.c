/* The three functions that LLVM's lowering of setjmp and longjmp calls. The link step compiles
 * this file for a program that needs them, with WITH_RUNTIME defined if the runtime is linked.
 *
 * A function that calls setjmp catches every jump that passes it and asks __wasm_setjmp_test
 * whether the jump is its own; if not, it calls __wasm_longjmp again. It names itself by a `frame`:
 * the address of a word on its stack that LLVM neither reads nor writes.
 *
 * The definitions are weak, so that a program may bring its own. Nothing here needs libc. */
#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

#ifdef WITH_RUNTIME
#include <cowrt.h>
#endif

/* Earlier versions of LLVM define the tag in each object that uses it. */
#if __clang_major__ >= 22
#ifdef __wasm64__
__asm__(".tagtype __c_longjmp i64");
#else
__asm__(".tagtype __c_longjmp i32");
#endif
__asm__(".weak __c_longjmp\n__c_longjmp:");
#endif

enum { LONGJMP_TAG = 1, STANDARD_ERROR = 2 };

typedef struct target {
  uint32_t *frame;
  uint32_t label; /* which of the function's setjmps, from 1 */
  struct {
    struct target *target;
    int value;
  } thrown; /* LLVM's handler reads these two */
#ifdef WITH_RUNTIME
  cowrt_root_frame *root_chain;
  cowrt_goroutine goroutine;
#endif
} target;

/* A sysroot's jmp_buf is larger still, so objects compiled against that one work too. */
_Static_assert(sizeof(target) <= sizeof(jmp_buf), "a target must fit in a jmp_buf");

#ifdef __wasi__
typedef struct {
  const char *start;
  size_t size;
} text;

#define WASI(name) __attribute__((import_module("wasi_snapshot_preview1"), import_name(#name)))
WASI(fd_write) int __setjmp_fd_write(int fd, const text *texts, size_t count, size_t *written);
WASI(proc_exit) _Noreturn void __setjmp_proc_exit(int status);

/* Not inlined, so that __wasm_longjmp has no frame of its own to hide a dead one. */
__attribute__((noinline)) static _Noreturn void fatal(const char *start, size_t size) {
  text message = {start, size};
  size_t written;
  __setjmp_fd_write(STANDARD_ERROR, &message, 1, &written);
  __setjmp_proc_exit(FATAL_STATUS);
}
#else
#include <cowrt/freestanding.h>

static _Noreturn void fatal(const char *start, size_t size) {
  cowrt_print_bytes(STANDARD_ERROR, start, size);
  exit(FATAL_STATUS);
}
#endif

#define FATAL(cause) fatal("cowrt: " cause "\n", sizeof("cowrt: " cause "\n") - 1)

/* What a frame's word holds from its first setjmp until another function uses that memory. */
static uint32_t stamp(const uint32_t *frame) { return ~(uint32_t)(uintptr_t)frame; }

/* Never wrong about a live frame. A jump to a dead one that gets past this finds no handler, unless
 * another caller of setjmp has taken the very same address. */
static int may_be_live(const uint32_t *frame) {
#ifndef WITH_RUNTIME
  /* There is one stack, and all below this function's frame is free. */
  if ((uintptr_t)frame < (uintptr_t)__builtin_frame_address(0)) return 0;
#endif
  return *frame == stamp(frame);
}

__attribute__((weak)) void __wasm_setjmp(target *to, uint32_t label, uint32_t *frame) {
  *frame = stamp(frame);
  to->frame = frame;
  to->label = label;
#ifdef WITH_RUNTIME
  to->root_chain = llvm_gc_root_chain;
  to->goroutine = cowrt_current();
#endif
}

__attribute__((weak)) uint32_t __wasm_setjmp_test(const target *to, const uint32_t *frame) {
  if (to->frame != frame) return 0;
#ifdef WITH_RUNTIME
  /* The handler has restored the chain only to where it was at the call that jumped. */
  llvm_gc_root_chain = to->root_chain;
#endif
  return to->label;
}

__attribute__((weak)) _Noreturn void __wasm_longjmp(target *to, int value) {
  if (!to->frame) FATAL("longjmp without a setjmp");
#ifdef WITH_RUNTIME
  if (to->goroutine != cowrt_current()) FATAL("longjmp to another goroutine");
#endif
  if (!may_be_live(to->frame)) FATAL("longjmp to a function that has returned");
  to->thrown.target = to;
  to->thrown.value = value ? value : 1;
  __builtin_wasm_throw(LONGJMP_TAG, &to->thrown);
  __builtin_unreachable();
}

/* The parts of Emscripten's libc that must agree with the runtime. The link puts this before libc.
 *
 * IS_CONCURRENT says whether the program has goroutines or threads, HAS_THREADS whether it was linked
 * with -pthread, and HAS_EXCEPTIONS whether its C++ library can throw. */
#include <cowrt.h>
#include <emscripten/emscripten.h>
#include <emscripten/stack.h>
#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#define WEAK __attribute__((weak))
#define HOST(name) __attribute__((import_module("cowrt_host"), import_name(#name)))

enum { PAGE_BYTES = 1 << 16, STANDARD_ERROR = 2 };

__attribute__((export_name("cowrt__is_concurrent"))) int cowrt__is_concurrent(void) {
  return IS_CONCURRENT;
}

__attribute__((export_name("cowrt__has_threads"))) int cowrt__has_threads(void) {
  return HAS_THREADS;
}

/* The runtime gives each goroutine its own value of this one. */
extern int cowrt_errno;
int *__errno_location(void) { return &cowrt_errno; }
int *___errno_location(void) { return &cowrt_errno; }

/* The helpers of setjmp report with this. */
HOST(write) void __host_write(int fd, const void *start, size_t size);
void cowrt_print_bytes(int fd, const void *start, size_t size) { __host_write(fd, start, size); }

/* ---- The allocator's other names ---- */

WEAK void *memalign(size_t align, size_t size) { return aligned_alloc(align ? align : 1, size); }
WEAK void *valloc(size_t size) { return aligned_alloc(PAGE_BYTES, size); }
WEAK int malloc_trim(size_t pad) { return 0; }
void *emscripten_builtin_malloc(size_t size) { return malloc(size); }
void *emscripten_builtin_calloc(size_t count, size_t size) { return calloc(count, size); }
void *emscripten_builtin_realloc(void *block, size_t size) { return realloc(block, size); }
void *emscripten_builtin_memalign(size_t align, size_t size) { return memalign(align, size); }
void emscripten_builtin_free(void *block) { free(block); }
void *__libc_realloc(void *block, size_t size) { return realloc(block, size); }

/* All memory is the heap's, so the break is at its end and cannot move. */
void *sbrk(intptr_t increment) {
  if (increment == 0) return (void *)(__builtin_wasm_memory_size(0) * PAGE_BYTES);
  errno = ENOMEM;
  return (void *)-1;
}

/* ---- Roots, for a collector of the program's own ---- */

static void scan(void *const *start, void *const *end, void *function) {
  ((em_scan_func)function)((void *)start, (void *)end);
}

/* A goroutine's stack may be in segments, so both calls show all locals and all stacks. In a nested
 * call there is only the linker's stack to show. */
void emscripten_scan_stack(em_scan_func function) {
  if (!cowrt_visit_stacks(scan, function))
    function((void *)emscripten_stack_get_current(), (void *)emscripten_stack_get_base());
}

void emscripten_scan_registers(em_scan_func function) { cowrt_visit_stacks(scan, function); }

/* ---- Threads ---- */

#if IS_CONCURRENT
static int64_t to_nanoseconds(double milliseconds) {
  return milliseconds < 9e12 ? (int64_t)(milliseconds * 1e6) : INT64_MAX;
}

int emscripten_has_threading_support(void) { return 1; }

/* All of the host's calls are the main thread, that of the constructors too. */
static pthread_t main_thread;

__attribute__((constructor(101))) static void note_main_thread(void) { main_thread = pthread_self(); }

int emscripten_is_main_runtime_thread(void) { return !main_thread || pthread_self() == main_thread; }
pthread_t __wrap_emscripten_main_runtime_thread_id(void) { return main_thread; }
int emscripten_is_main_browser_thread(void) { return emscripten_is_main_runtime_thread(); }

/* JavaScript would call the handlers from inside its import, where they could not wait for a thread. */
__attribute__((import_module("env"), import_name("exit"))) _Noreturn void __javascript_exit(int status);
int emscripten_runtime_keepalive_check(void);
WEAK void __funcs_on_exit(void);

void exit(int status) {
  if (__funcs_on_exit && !emscripten_runtime_keepalive_check()) __funcs_on_exit();
  __javascript_exit(status);
}

static int is_no_word(volatile void *word) { return !word || (uintptr_t)word % sizeof(uint32_t); }

/* All of libc's sleeps come to this. */
void emscripten_thread_sleep(double milliseconds) { cowrt_sleep(to_nanoseconds(milliseconds)); }

int emscripten_futex_wait(volatile void *word, uint32_t expected, double milliseconds) {
  if (is_no_word(word)) return -EINVAL;
  int64_t timeout = milliseconds == INFINITY ? -1 : to_nanoseconds(milliseconds);
  static const int answers[] = {0, -EWOULDBLOCK, -ETIMEDOUT};
  return answers[__builtin_wasm_memory_atomic_wait32((int *)word, expected, timeout)];
}

int emscripten_futex_wake(volatile void *word, int count) {
  if (is_no_word(word) || count < 0) return -EINVAL;
  return __builtin_wasm_memory_atomic_notify((int *)word, count);
}
#endif

/* ---- C++ exceptions ---- */

#if HAS_EXCEPTIONS
/* With assertions, Emscripten throws from JavaScript, where no handler of the module's would see it. */
int _Unwind_RaiseException(void *exception);
void __throw_exception_with_stack_trace(void *exception) { _Unwind_RaiseException(exception); }
#else
WEAK _Noreturn void __cxa_rethrow(void) {
  static const char text[] = "cowrt: an exception was thrown: build with -fexceptions to catch it\n";
  __host_write(STANDARD_ERROR, text, sizeof text - 1);
  abort();
}

WEAK _Noreturn void __cxa_throw(void *exception, void *type, void *destructor) { __cxa_rethrow(); }
#endif

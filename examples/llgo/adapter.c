/* The part of LLGo's runtime that its compiled main packages call, on cowrt.
 *
 * LLGo publishes its roots and calls its own polls, so this file makes the same promise. It keeps
 * that promise by holding no object across a safepoint, except in `new_proc`, which publishes it.
 * A struct parameter arrives as its fields. Functions with a struct result are reached through
 * `results.ll`. */
#include <cowrt.h>
#include <string.h>
#include <unistd.h>

COWRT_PROMISE_ROOTS;

/* Declares a function under its Go name and begins its definition. */
#define GO(symbol, signature) \
  signature __asm__(symbol);  \
  signature
#define RT(name, signature) GO("github.com/goplus/llgo/runtime/internal/runtime." name, signature)

/* ---- println, which writes to standard error ---- */

RT("PrintString", void print_string(const char *data, size_t length)) {
  for (ssize_t done; length && (done = write(STDERR_FILENO, data, length)) > 0; length -= done)
    data += done;
}

RT("PrintByte", void print_byte(char byte)) { print_string(&byte, 1); }

RT("PrintUint", void print_uint(uint64_t value)) {
  char digits[20], *const end = digits + sizeof digits, *first = end;
  do *--first = '0' + value % 10;
  while (value /= 10);
  print_string(first, end - first);
}

RT("PrintInt", void print_int(int64_t value)) {
  if (value < 0) print_byte('-');
  print_uint(value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* ---- Panics. Nothing here can recover, so each ends the program as Go's would. ---- */

/* The first % of the message stands for x, and the second for y. */
__attribute__((cold, noinline)) _Noreturn static void panic_with(const char *message, int64_t x,
                                                                 bool x_is_signed, int64_t y) {
  static const char prefix[] = "cowrt: panic: runtime error: ";
  print_string(prefix, strlen(prefix));
  for (; *message; message++) {
    if (*message != '%') {
      print_byte(*message);
      continue;
    }
    x_is_signed ? print_int(x) : print_uint(x);
    x = y, x_is_signed = true;
  }
  print_byte('\n');
  _exit(2);
}

static void panic_if(bool failed, const char *message) {
  if (failed) panic_with(message, 0, false, 0);
}

/* Go names the bound only beside an index that is not negative. */
static void panic_bounds(const char *if_negative, const char *otherwise, int64_t x,
                         bool x_is_signed, int64_t bound) {
  panic_with(x_is_signed && x < 0 ? if_negative : otherwise, x, x_is_signed, bound);
}

RT("AssertDivideByZero", void assert_divisor(bool failed)) {
  panic_if(failed, "integer divide by zero");
}

RT("AssertNegativeShift", void assert_shift(bool failed)) {
  panic_if(failed, "negative shift amount");
}

RT("AssertNilDeref", void assert_pointer(bool failed)) {
  panic_if(failed, "invalid memory address or nil pointer dereference");
}

RT("CheckIndexRange", void check_index(bool failed, int64_t index, bool is_signed, int length)) {
  if (failed)
    panic_bounds("index out of range [%]", "index out of range [%] with length %", index, is_signed,
                 length);
}

/* ---- Memory ---- */

RT("AllocZ", void *alloc_zeroed(size_t size)) { return cowrt_alloc(size); }
RT("AllocU", void *alloc_uninitialised(size_t size)) { return cowrt_alloc(size); }

RT("AllocRoot", void *alloc_root(size_t size)) {
  void *object = cowrt_alloc(size);
  cowrt_pin(object);
  return object;
}

RT("FreeRoot", void free_root(void *object)) { cowrt_unpin(object); }

/* The data of `make([]T, length, capacity)`. */
void *llgo_make_slice(int length, int capacity, size_t element_size) {
  size_t size;
  panic_if(length < 0 || __builtin_mul_overflow((size_t)length, element_size, &size),
           "makeslice: len out of range");
  panic_if(capacity < length || __builtin_mul_overflow((size_t)capacity, element_size, &size),
           "makeslice: cap out of range");
  /* T is not told, but a type that holds a pointer is a whole number of words. */
  return element_size % sizeof(void *) ? cowrt_alloc_noscan(size) : cowrt_alloc(size);
}

/* The data of `base[i:j]`, where `bound` is a capacity, or the length of an array. */
void *llgo_reslice(char *base, size_t element_size, int bound, int64_t i, int64_t j,
                   bool i_is_signed, bool j_is_signed, bool bound_is_length) {
  if ((uint64_t)j > (uint64_t)bound)
    panic_bounds("slice bounds out of range [:%]",
                 bound_is_length ? "slice bounds out of range [:%] with length %"
                                 : "slice bounds out of range [:%] with capacity %",
                 j, j_is_signed, bound);
  if ((uint64_t)i > (uint64_t)j)
    panic_bounds("slice bounds out of range [%:]", "slice bounds out of range [%:%]", i,
                 i_is_signed, j);
  /* An empty tail must not point past its array, where it would keep a neighbour alive. */
  return i == bound ? base : base + (size_t)i * element_size;
}

/* ---- Goroutines and channels ---- */

RT("CooperativeSafepoint", void safepoint(void)) { cowrt_poll(); }

/* A Go body returns a pointer and cowrt's returns nothing, which an indirect call tells apart. */
typedef struct {
  void *(*body)(void *);
  void *arg;
} proc;

static void run_proc(void *arg) {
  proc *p = arg;
  p->body(p->arg);
}

RT("NewProc", void new_proc(void *(*body)(void *), void *arg, size_t stack_size)) {
  (void)stack_size; /* stacks grow on demand */
  COWRT_ROOTS(roots, 1);
  roots[0] = arg;
  proc *p = cowrt_alloc(sizeof *p);
  *p = (proc){body, arg};
  cowrt_go(run_proc, p);
}

/* No package here has goroutine-local variables. */
RT("EnterLocalContext", int enter_local_context(void *context)) {
  (void)context;
  return 0;
}

RT("LeaveLocalContext", void leave_local_context(void *context, int previous)) {
  (void)context, (void)previous;
}

RT("NewChan", cowrt_chan *new_chan(size_t element_size, int capacity)) {
  panic_if(capacity < 0, "makechan: size out of range");
  return cowrt_chan_new(element_size, capacity);
}

RT("ChanSend", bool chan_send(cowrt_chan *chan, const void *value, size_t size)) {
  (void)size;
  cowrt_chan_send(chan, value);
  return true;
}

RT("ChanRecv", bool chan_recv(cowrt_chan *chan, void *out, size_t size)) {
  (void)size;
  return cowrt_chan_recv(chan, out);
}

RT("ChanClose", void chan_close(cowrt_chan *chan)) { cowrt_chan_close(chan); }

/* ---- Package time. A Time is {0, monotonic nanoseconds, null}. ---- */

#define TIME(t) \
  __attribute__((unused)) uint64_t t##_wall, int64_t t, __attribute__((unused)) void *t##_location

GO("time.init", void time_init(void)) {}
GO("time.Sleep", void time_sleep(int64_t duration)) { cowrt_sleep(duration); }
GO("time.Since", int64_t time_since(TIME(t))) { return cowrt_now() - t; }
GO("time.Time.Sub", int64_t time_sub(TIME(t), TIME(u))) { return t - u; }
GO("time.Duration.Microseconds", int64_t microseconds(int64_t duration)) { return duration / 1000; }

/* ---- Package sync/atomic. Goroutines switch only at safepoints, so volatile is enough. ---- */

GO("sync/atomic.init", void atomic_package_init(void)) {}
GO("sync/atomic.(*Bool).Load", bool load_bool(volatile uint32_t *flag)) { return *flag; }
GO("sync/atomic.(*Bool).Store", void store_bool(volatile uint32_t *flag, bool value)) {
  *flag = value;
}

/* ---- The program ---- */

void main_init(void) __asm__("main.init");
void main_main(void) __asm__("main.main");

int main(void) {
  main_init();
  main_main();
}

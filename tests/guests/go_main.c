/* Stands in for a Go main package whose body is -DBODY, to reach the LLGo adapter's checks. */
#include "check.h"

#define RT(name) __asm__("github.com/goplus/llgo/runtime/internal/runtime." name)

typedef struct {
  char *data;
  int length, capacity;
} slice;

slice make_slice(int length, int capacity, size_t element_size) RT("MakeSlice");
slice reslice(char *base, size_t element_size, int bound, int64_t i, int64_t j, bool i_is_signed,
              bool j_is_signed, bool bound_is_length) RT("NewSlice2");
void check_index(bool failed, int64_t index, bool is_signed, int length) RT("CheckIndexRange");
void assert_divisor(bool failed) RT("AssertDivideByZero");
void *new_chan(size_t element_size, int capacity) RT("NewChan");
void print_int(int64_t value) RT("PrintInt");

void print_slice(slice s) { printf("%d %d %d", (int)(uintptr_t)s.data, s.length, s.capacity); }

void go_init(void) __asm__("main.init");
void go_init(void) {}

void go_main(void) __asm__("main.main");
void go_main(void) { BODY; }

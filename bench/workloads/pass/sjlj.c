/* The least that LLVM's -wasm-enable-sjlj needs, for jumps.c on the engine's own exceptions. */
enum { LONGJMP_TAG = 1 };

typedef struct target {
  void *frame;
  unsigned label;
  struct {
    struct target *target;
    int value;
  } thrown;
} target;

void __wasm_setjmp(target *to, unsigned label, void *frame) { to->frame = frame, to->label = label; }

unsigned __wasm_setjmp_test(target *to, void *frame) { return to->frame == frame ? to->label : 0; }

void __wasm_longjmp(target *to, int value) {
  to->thrown.target = to, to->thrown.value = value ? value : 1;
  __builtin_wasm_throw(LONGJMP_TAG, &to->thrown);
}

// A throw through a destructor to a handler, with the least of C++'s runtime that this needs.
extern "C" {
int puts(const char *);
void *__cxa_begin_catch(void *exception) { return exception; }
void __cxa_end_catch() {}
}
namespace std {
void terminate() noexcept { __builtin_trap(); }
}

static void (*volatile thrower)() = [] { __builtin_wasm_throw(0, nullptr); };

struct Noisy {
  ~Noisy() { puts("destroyed"); }
};

int main() {
  try {
    Noisy noisy;
    thrower();
  } catch (...) {
    puts("caught");
  }
}

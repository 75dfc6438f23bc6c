// embind and exceptions, across waits. bindings.mjs calls it.
#include <emscripten.h>
#include <emscripten/bind.h>
#include <emscripten/val.h>

#include <stdexcept>
#include <string>

using emscripten::val;

struct Counter {
  int count;
  explicit Counter(int count) : count(count) {}
  int add(int amount) { return count += amount; }
  std::string describe_later(std::string name) {
    emscripten_sleep(1);
    return name + " is " + std::to_string(count);
  }
};

static int doubled(val promise) { return 2 * promise.await().as<int>(); }

static int mapped(val function, int number) { return function(number).as<int>() + 1; }

static void refuse_later() {
  emscripten_sleep(1);
  throw std::runtime_error("refused");
}

static std::string recover() {
  try {
    refuse_later();
  } catch (const std::exception &error) {
    emscripten_sleep(1);
    return std::string("caught: ") + error.what();
  }
  return "not thrown";
}

EMSCRIPTEN_BINDINGS(bindings) {
  emscripten::class_<Counter>("Counter")
      .constructor<int>()
      .function("add", &Counter::add)
      .function("describeLater", &Counter::describe_later);
  emscripten::function("doubled", &doubled);
  emscripten::function("mapped", &mapped);
  emscripten::function("recover", &recover);
  emscripten::function("refuseLater", &refuse_later);
  emscripten::function("refuse", +[] { throw std::runtime_error("at once"); });
}

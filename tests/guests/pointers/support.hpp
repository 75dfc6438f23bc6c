/* What the generated C++ functions use besides support.h. */
#ifndef SUPPORT_HPP
#define SUPPORT_HPP

#include <optional>
#include <utility>
#include <variant>

#include "../coroutine_frames/task.h"
#include "support.h"

/* Runs a coroutine to its end, and collects each time that it is suspended. */
NOINLINE static void drive(Task task) {
  while (!task.handle.done()) churn(), task.handle.resume();
  task.handle.destroy();
}

/* Suspends in the middle of an expression, and then gives its number. */
struct Later : std::suspend_always {
  int number;
  int await_resume() const { return number; }
};

struct Slice {
  u16 length;
  u8 *object;
};

struct Colour {
  u8 red, green, blue;
};

using Scalar = std::variant<bool, u16, double, u8 *>;
using Shape = std::variant<Colour, Slice, u64>;

template <class Small> class Either {
  bool is_object;
  union {
    Small small;
    u8 *object;
  };

public:
  Either() = default;
  explicit Either(u8 *object) : is_object(true), object(object) {}
  template <class Change> void if_small(Change change) {
    if (!is_object) change(small);
  }
  u8 *get() const { return object; }
};

template <class T> NOINLINE T relay(T value) {
  cowrt_poll();
  return value;
}

template <class Function> NOINLINE auto call(Function &&function) {
  cowrt_poll();
  return function();
}

template <class T> T take(T &place) {
  T value = place;
  CLEAR(place);
  return value;
}

template <class T> struct Source {
  virtual T get() = 0;
  virtual ~Source() = default;
};

template <class T> struct Holder : Source<T> {
  u8 flag = 0;
  T value;
  explicit Holder(T &from) : value(take(from)) {}
  T get() override { return take(value); }
};

#endif

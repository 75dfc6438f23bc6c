// Builds lists in several threads at once, and fails if one is damaged.
#include <gc.h>

#include <future>
#include <stdexcept>
#include <string>

#include "list.h"

static void build_and_check(int length) {
  list *all = nullptr;
  for (int i = 0; i < length; i++) all = prepend(std::to_string(i).c_str(), all);
  GC_gcollect();
  for (; all; all = all->rest) {
    if (all->word != std::to_string(--length)) throw std::logic_error("a word has changed");
  }
  throw length;
}

int main() {
  std::future<void> results[] = {std::async(build_and_check, 30000), std::async(build_and_check, 50000)};
  int whole = 0;
  for (auto &result : results) {
    try {
      result.get();
    } catch (int missing) {
      whole += missing == 0;
    }
  }
  return whole != 2;
}

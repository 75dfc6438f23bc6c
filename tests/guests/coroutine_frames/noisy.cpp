/* One warning comes from clang's front end, and one from LLVM's back end. With -DPLAIN there is no
 * coroutine. */
#include "task.h"

[[gnu::warning("from the back end")]] void discouraged();

#warning "from the front end"

#ifdef PLAIN
void noisy() { discouraged(); }
#else
Task noisy(int named_parameter) {
  co_await std::suspend_always{};
  if (named_parameter) discouraged();
}
#endif

// C++'s threads, static locals and exceptions.
#include <atomic>
#include <barrier>
#include <condition_variable>
#include <future>
#include <latch>
#include <memory>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "support.h"

using namespace std::chrono_literals;

template <class Work> static void together(Work work) {
  std::vector<std::jthread> threads;
  for (int number = 0; number < THREADS; number++) threads.emplace_back(work, number);
}

static int attempts;

static const std::vector<int> &squares() {
  static const std::vector<int> table = [] {
    std::this_thread::sleep_for(1ms);
    if (++attempts == 1) throw std::runtime_error("not yet");
    std::vector<int> made;
    for (int i = 0; i < 500; i++) made.push_back(i * i);
    return made;
  }();
  return table;
}

static void a_static_local_is_built_once_unless_that_throws() {
  std::atomic<int> failures;
  together([&](int) {
    try {
      CHECK_EQ(squares().at(499), 499 * 499);
    } catch (const std::runtime_error &) {
      failures++;
    }
  });
  CHECK_EQ(attempts, 2);
  CHECK_EQ(failures.load(), 1);
}

struct Yielding {
  int uncaught;
  ~Yielding() {
    std::this_thread::yield();
    CHECK_EQ(std::uncaught_exceptions(), uncaught);
  }
};

static void each_thread_rethrows_its_own_exception() {
  together([](int number) {
    Yielding outside{0};
    try {
      try {
        Yielding inside{1};
        throw number;
      } catch (int) {
        std::this_thread::yield();
        throw;
      }
    } catch (int caught) {
      CHECK_EQ(caught, number);
    }
  });
}

static std::string destroyed;

struct Noted {
  char letter;
  ~Noted() { destroyed += letter; }
};

static void thread_locals_are_destroyed_in_reverse() {
  for (int round = 0; round < 2; round++) {
    std::thread([] {
      thread_local Noted first{'a'}, second{'b'};
      thread_local std::string text(100, 'x');
      CHECK_EQ((text += 'y').size(), 101);
    }).join();
  }
  CHECK(destroyed == "baba");
}

static void futures_carry_values_and_exceptions() {
  std::promise<int> promise;
  auto promised = promise.get_future();
  auto doubled = std::async(std::launch::async, [&] { return 2 * promised.get(); });
  auto failed = std::async(std::launch::async, []() -> int { throw std::out_of_range("far"); });
  CHECK(doubled.wait_for(2ms) == std::future_status::timeout);
  std::thread([&] { promise.set_value_at_thread_exit(21); }).detach();
  CHECK_EQ(doubled.get(), 42);
  try {
    CHECK(failed.get() && false);
  } catch (const std::out_of_range &error) {
    CHECK(error.what() == std::string("far"));
  }
}

static void every_kind_of_lock_works() {
  std::mutex plain;
  std::recursive_timed_mutex recursive;
  std::shared_mutex shared;
  std::condition_variable changed;
  std::once_flag once;
  std::barrier barrier(THREADS);
  std::latch latch(THREADS);
  std::binary_semaphore semaphore(1);
  std::atomic<int> turn;
  volatile int total = 0;
  auto add = [&] {
    int before = total;
    dawdle();
    total = before + 1;
  };
  auto owner = std::make_shared<int>();
  together([&](int number) {
    auto copy = owner;
    std::call_once(once, add);
    {
      std::scoped_lock all(plain, recursive, shared);
      add();
    }
    barrier.arrive_and_wait();
    semaphore.acquire(), add(), semaphore.release();
    latch.arrive_and_wait();
    for (int seen; (seen = turn) != number;) turn.wait(seen);
    std::unique_lock lock(plain);
    add(), turn++, turn.notify_all(), changed.notify_all();
    CHECK(changed.wait_for(lock, 1h, [&] { return turn == THREADS; }));
  });
  CHECK_EQ(total, 1 + 3 * THREADS);
  CHECK_EQ(owner.use_count(), 1);
}

static void an_exception_calls_the_cleanup_handler_that_it_passes() {
  static int calls;
  std::thread([] {
    try {
      pthread_cleanup_push([](void *) { calls++; }, nullptr);
      throw 1;
      pthread_cleanup_pop(0);
    } catch (int) {
    }
    pthread_exit(nullptr);
  }).join();
  CHECK_EQ(calls, 1);
}

CASES(CASE(an_exception_calls_the_cleanup_handler_that_it_passes),
      CASE(a_static_local_is_built_once_unless_that_throws), CASE(each_thread_rethrows_its_own_exception),
      CASE(thread_locals_are_destroyed_in_reverse), CASE(futures_carry_values_and_exceptions),
      CASE(every_kind_of_lock_works))

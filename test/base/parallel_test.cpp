#include "backend/base/parallel.hpp"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "backend/base/fail.hpp"

namespace hekla::test {
namespace {

std::size_t nested_sum() {
  std::atomic<std::size_t> sum = 0;
  for_each_in_parallel(
      40, [&](std::size_t row) { for_each_in_parallel(25, [&](std::size_t column) { sum += 25 * row + column; }); });
  return sum;
}

/// How many threads take part in some calls whose work is slow.
std::size_t threads_used() {
  std::mutex mutex;
  std::set<long> threads;
  for (int call = 0; call < 10; ++call) {
    for_each_in_parallel(8, [&](std::size_t /*index*/) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      const std::scoped_lock lock(mutex);
      threads.insert(syscall(SYS_gettid));
    });
  }
  return threads.size();
}

}  // namespace

TEST_CASE("parallel loops nest, and share one pool of threads", "[parallel]") {
  CHECK(nested_sum() == 999 * 1000 / 2);
  CHECK(threads_used() <= std::thread::hardware_concurrency());
}

TEST_CASE("a parallel loop throws the failure of the lowest index", "[parallel]") {
  const auto work = [](std::size_t index) {
    if (index >= 7) fail("index {}", index);
  };
  for (int call = 0; call < 50; ++call) CHECK_THROWS_WITH(for_each_in_parallel(100, work), "index 7");
}

TEST_CASE("a parallel loop's caller does other work first, and progress waits for that", "[parallel]") {
  for (const std::size_t count : {0, 1, 30}) {
    std::thread::id first_thread;
    std::vector<std::size_t> reported;
    for_each_in_parallel(
        count, [](std::size_t /*index*/) {}, "task",
        [&](std::string_view /*task*/, std::size_t done, std::size_t /*total*/) { reported.push_back(done); },
        [&] {
          std::this_thread::sleep_for(std::chrono::milliseconds(5));
          first_thread = std::this_thread::get_id();
          reported.push_back(0);
        });
    CHECK(first_thread == std::this_thread::get_id());
    CHECK(reported.front() == 0);
    CHECK(reported.back() == count);
    CHECK_THROWS_WITH(
        for_each_in_parallel(count, [](std::size_t) { fail("work"); }, {}, {}, [] { fail("first"); }), "first");
  }
}

TEST_CASE("a forked child has a pool of its own", "[parallel]") {
  const bool has_helpers = threads_used() > 1;
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(nested_sum() == 999 * 1000 / 2 && (!has_helpers || threads_used() > 1) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

}  // namespace hekla::test

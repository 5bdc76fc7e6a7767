#include "backend/base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace hekla {

void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work, std::string_view task,
                          const Progress& progress) {
  std::atomic<std::size_t> next = 0;
  std::size_t done = 0;
  std::mutex progress_mutex;
  const auto drain = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      work(index);
      const std::scoped_lock lock(progress_mutex);
      if (progress) progress(task, ++done, count);
    }
  };
  std::vector<std::future<void>> workers;
  const std::size_t threads = std::min<std::size_t>(count, std::thread::hardware_concurrency());
  for (std::size_t thread = 1; thread < threads; ++thread) workers.push_back(std::async(std::launch::async, drain));
  drain();
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace hekla

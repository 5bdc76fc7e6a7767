#include "backend/base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "backend/base/forks.hpp"
#include "backend/base/system.hpp"

namespace hekla {
namespace {

/// A thread pool whose threads help whoever has work. A caller does its own too, and waits only for helpers that have
/// begun, so a call from within a job cannot deadlock.
class ThreadPool {
 public:
  /// The process's. It is never destroyed, since other threads may be using it at exit, and a forked child has to leave
  /// its parent's alone.
  static ThreadPool& shared() {
    static std::atomic<ThreadPool*> current = nullptr;
    ThreadPool* known = current;
    if (known != nullptr && !known->origin_.is_inherited()) return *known;
    os::stay_loaded();
    auto fresh = std::make_unique<ThreadPool>();
    return current.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
  }

  /// Calls `own` here, and `work` on up to `helpers` threads that are idle before that returns. Neither may throw.
  void share(const std::function<void()>& own, const std::function<void()>& work, std::size_t helpers) {
    Job job{.work = work, .wanted = helpers};
    std::unique_lock lock(mutex_);
    add_threads(helpers);
    jobs_.push_back(&job);
    for (std::size_t woken = 0; woken < std::min(helpers, threads_); ++woken) has_work_.notify_one();
    lock.unlock();
    own();
    lock.lock();
    std::erase(jobs_, &job);
    has_finished_.wait(lock, [&] { return job.helping == 0; });
  }

 private:
  struct Job {
    const std::function<void()>& work;
    std::size_t wanted = 0;
    std::size_t helping = 0;
  };

  void add_threads(std::size_t wanted) {
    try {
      for (; threads_ < std::min(wanted, most_threads_); ++threads_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      most_threads_ = threads_;
    }
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      has_work_.wait(lock, [&] { return !jobs_.empty(); });
      Job& job = *jobs_.front();
      if (--job.wanted == 0) jobs_.erase(jobs_.begin());
      ++job.helping;
      lock.unlock();
      job.work();
      lock.lock();
      if (--job.helping == 0) has_finished_.notify_all();
    }
  }

  Origin origin_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_finished_;
  std::vector<Job*> jobs_;  ///< Those that want more helpers.
  std::size_t threads_ = 0;
  std::size_t most_threads_ = std::max(std::thread::hardware_concurrency(), 1U) - 1;
};

}  // namespace

void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work, std::string_view task,
                          const Progress& progress, const std::function<void()>& first) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t done = 0;
  bool reports = !first;
  std::size_t failed_rank = count + 1;
  std::exception_ptr failure;
  const auto attempt = [&](std::size_t rank, const auto& step) {
    try {
      step();
    } catch (...) {
      next = count;
      const std::scoped_lock lock(mutex);
      if (rank < failed_rank) failure = std::current_exception();
      failed_rank = std::min(failed_rank, rank);
    }
  };
  const auto drain = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      attempt(index + 1, [&] {
        work(index);
        if (!progress) return;
        const std::scoped_lock lock(mutex);
        ++done;
        if (reports) progress(task, done, count);
      });
    }
  };
  const auto own = [&] {
    attempt(0, [&] {
      if (!first) return;
      first();
      const std::scoped_lock lock(mutex);
      reports = true;
      if (progress && done > 0) progress(task, done, count);
    });
    drain();
  };
  const std::size_t tasks = count + (first ? 1 : 0);
  tasks > 1 ? ThreadPool::shared().share(own, drain, tasks - 1) : own();
  if (failure) std::rethrow_exception(failure);
}

void copy_bytes(std::span<const std::byte> from, std::byte* to) {
  // One core cannot fill the memory's bandwidth, but a thread is worth starting only for this much.
  constexpr std::size_t bytes_per_thread = std::size_t{2} << 20;
  const std::size_t parts = from.size() / bytes_per_thread;
  if (parts < 2) {
    std::ranges::copy(from, to);
    return;
  }
  for_each_in_parallel(parts, [&](std::size_t part) {
    const std::size_t start = part * bytes_per_thread;
    std::ranges::copy(from.subspan(start, part + 1 == parts ? std::dynamic_extent : bytes_per_thread), to + start);
  });
}

}  // namespace hekla

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <chrono>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>

#include "backend/base/fail.hpp"
#include "backend/base/posix/bus_errors.hpp"
#include "backend/base/system.hpp"

namespace hekla::os {
namespace {

#ifdef __APPLE__
constexpr auto time_of_writing = &stat::st_mtimespec;
constexpr auto time_of_change = &stat::st_ctimespec;
#else
constexpr auto time_of_writing = &stat::st_mtim;
constexpr auto time_of_change = &stat::st_ctim;
#endif

std::chrono::nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// A file's times advance in ticks, so a write in the tick of the previous one would leave no trace.
void wait_for_next_tick(const timespec& changed) {
  using namespace std::chrono_literals;
  const std::chrono::nanoseconds tick = changed.tv_nsec == 0 ? 2s : 10ms;
  const auto left = since_epoch(changed) + tick - std::chrono::system_clock::now().time_since_epoch();
  std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(left, tick));
}

/// A model may have a file for each of thousands of weights.
bool descriptors_are_scarce(int latest) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(latest) > limit.rlim_cur / 2;
}

class Watch {
 public:
  explicit Watch(const std::filesystem::path& path)
      : path_(std::filesystem::absolute(path)),
        file_(path.c_str(), boost::interprocess::read_only),
        region_(file_, boost::interprocess::read_only),
        guard_(bytes()),
        latest_(stamp(Stamp()).value_or(Stamp())) {
    fcntl(descriptor(), F_SETFD, FD_CLOEXEC);
    if (descriptors_are_scarce(descriptor())) file_ = {};
    wait_for_next_tick(latest_.status.*time_of_change);
  }

  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(region_.get_address()), region_.get_size()};
  }

  bool has_changed() {
    if (guard_.tripped() || std::cmp_not_equal(latest_.status.st_size, bytes().size())) return true;
    const std::optional<Stamp> now = stamp(latest_);
    if (!now) return false;
    const Stamp before = std::exchange(latest_, *now);
    const auto contents = [](const Stamp& own) {
      return std::tuple(own.status.st_size, since_epoch(own.status.*time_of_writing));
    };
    const auto naming = [](const Stamp& own) {
      return std::tuple(own.at_path, own.status.st_nlink, own.status.st_mode, own.status.st_uid, own.status.st_gid);
    };
    // A writer can put the time of modification back, but not that of the last change, which renaming moves too.
    const bool unexplained = since_epoch(now->status.*time_of_change) != since_epoch(before.status.*time_of_change) &&
                             naming(*now) == naming(before) && now->at_path;
    return contents(*now) != contents(before) || unexplained;
  }

 private:
  /// What the file system says of the file.
  struct Stamp {
    struct stat status{};
    bool at_path = false;
  };

  [[nodiscard]] int descriptor() const { return file_.get_mapping_handle().handle; }

  /// Nothing for a file that is out of reach.
  [[nodiscard]] std::optional<Stamp> stamp(const Stamp& before) const {
    Stamp now;
    const bool held = fstat(descriptor(), &now.status) == 0;
    const struct stat& own = held ? now.status : before.status;
    struct stat named{};
    now.at_path = stat(path_.c_str(), &named) == 0 && named.st_dev == own.st_dev && named.st_ino == own.st_ino;
    if (held) return now;
    return now.at_path ? std::optional(Stamp{named, true}) : std::nullopt;
  }

  std::filesystem::path path_;
  boost::interprocess::file_mapping file_;
  boost::interprocess::mapped_region region_;
  BusErrorGuard guard_;
  Stamp latest_;
};

}  // namespace

WatchedMapping map_and_watch(const std::filesystem::path& path) try {
  const auto watch = std::make_shared<Watch>(path);
  return {.contents = {.bytes = watch->bytes(), .owner = watch},
          .has_changed = [watch] { return watch->has_changed(); }};
} catch (const boost::interprocess::interprocess_exception& error) {
  fail("cannot read \"{}\": {}", utf8(path), error.what());
}

}  // namespace hekla::os

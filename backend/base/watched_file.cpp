#include "backend/base/watched_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <chrono>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "backend/base/bus_errors.hpp"
#include "backend/base/fail.hpp"

namespace hekla {
namespace {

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

}  // namespace

struct WatchedFile::Mapping {
  explicit Mapping(const std::filesystem::path& path)
      : file(path.c_str(), boost::interprocess::read_only), region(file, boost::interprocess::read_only) {}

  [[nodiscard]] int descriptor() const { return file.get_mapping_handle().handle; }
  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(region.get_address()), region.get_size()};
  }

  boost::interprocess::file_mapping file;
  boost::interprocess::mapped_region region;
  std::optional<BusErrorGuard> guard;
};

WatchedFile::WatchedFile(const std::filesystem::path& path) : path_(path) {
  if (size_of_file(path) <= most_copied_bytes) {
    contents_ = copy_of_file(path);
    return;
  }
  path_ = std::filesystem::absolute(path);
  try {
    open();
  } catch (const boost::interprocess::interprocess_exception& error) {
    fail("cannot read \"{}\": {}", path.string(), error.what());
  }
}

WatchedFile::~WatchedFile() = default;

void WatchedFile::open() {
  mapping_ = std::make_shared<Mapping>(path_);
  mapping_->guard.emplace(mapping_->bytes());
  contents_ = {.bytes = mapping_->bytes(), .owner = mapping_};
  fcntl(mapping_->descriptor(), F_SETFD, FD_CLOEXEC);
  latest_ = stamp().value_or(Stamp());
  changed_ = std::cmp_not_equal(latest_.status.st_size, contents_.bytes.size());
  if (descriptors_are_scarce(mapping_->descriptor())) mapping_->file = {};
  wait_for_next_tick(latest_.status.st_ctim);
}

std::optional<WatchedFile::Stamp> WatchedFile::stamp() const {
  Stamp now;
  const bool held = fstat(mapping_->descriptor(), &now.status) == 0;
  const struct stat& own = held ? now.status : latest_.status;
  struct stat named{};
  now.at_path = stat(path_.c_str(), &named) == 0 && named.st_dev == own.st_dev && named.st_ino == own.st_ino;
  if (held) return now;
  return now.at_path ? std::optional(Stamp{named, true}) : std::nullopt;
}

bool WatchedFile::has_changed() const {
  if (mapping_->guard && mapping_->guard->tripped()) return true;
  const std::optional<Stamp> now = stamp();
  if (!now) return false;
  const Stamp before = std::exchange(latest_, *now);
  const auto contents = [](const Stamp& stamp) {
    return std::tuple(stamp.status.st_size, since_epoch(stamp.status.st_mtim));
  };
  const auto naming = [](const Stamp& stamp) {
    const struct stat& status = stamp.status;
    return std::tuple(stamp.at_path, status.st_nlink, status.st_mode, status.st_uid, status.st_gid);
  };
  // A writer can put the time of modification back, but not that of the last change, which renaming moves too.
  const bool unexplained = since_epoch(now->status.st_ctim) != since_epoch(before.status.st_ctim) &&
                           naming(*now) == naming(before) && now->at_path;
  return contents(*now) != contents(before) || unexplained;
}

void WatchedFile::check() const {
  if (!mapping_) return;
  const std::scoped_lock lock(mutex_);
  changed_ = changed_ || has_changed();
  if (changed_) {
    fail("\"{}\" was changed while in use; load the model again, and replace such a file only by renaming",
         path_.string());
  }
}

}  // namespace hekla

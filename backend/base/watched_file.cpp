#include "backend/base/watched_file.hpp"

#include "backend/base/fail.hpp"

namespace hekla {

WatchedFile::WatchedFile(const std::filesystem::path& path)
    : path_(std::filesystem::absolute(path.empty() ? "." : path)),
      file_(size_of_file(path) <= most_copied_bytes ? os::WatchedMapping{copy_of_file(path)}
                                                    : os::map_and_watch(path)) {}

void WatchedFile::check() const {
  if (!file_.has_changed) return;
  const std::scoped_lock lock(mutex_);
  changed_ = changed_ || file_.has_changed();
  if (changed_) {
    fail("\"{}\" was changed while in use; load the model again, and replace such a file only by renaming",
         utf8(path_));
  }
}

}  // namespace hekla

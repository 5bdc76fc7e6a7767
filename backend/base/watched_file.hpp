#pragma once

#include <mutex>

#include "backend/base/system.hpp"

namespace hekla {

/// A file that stays mapped for long, and that another program may write to meanwhile. Reading its bytes is always
/// safe, also after it is cut short, and a `check` that follows tells whether they were the original ones.
///
/// A small file is copied, and so never fails a check. Nor does one that is renamed, deleted or replaced by renaming.
class WatchedFile {
 public:
  static constexpr std::size_t most_copied_bytes = std::size_t{1} << 20;

  explicit WatchedFile(const std::filesystem::path& path);

  [[nodiscard]] const MappedFile& contents() const { return file_.contents; }
  /// Throws, naming the file, if it has ever been written to since it was opened.
  void check() const;

 private:
  std::filesystem::path path_;
  os::WatchedMapping file_;  ///< A copy has nothing to ask.
  mutable std::mutex mutex_;
  mutable bool changed_ = false;
};

}  // namespace hekla

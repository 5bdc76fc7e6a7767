#pragma once

#include <sys/stat.h>

#include <mutex>
#include <optional>

#include "backend/base/files.hpp"

namespace hekla {

/// A file that stays mapped for long, and that another program may write to meanwhile. Reading its bytes is always
/// safe, also after it is cut short, and a `check` that follows tells whether they were the original ones.
///
/// A small file is copied, and so never fails a check. Nor does one that is renamed, deleted or replaced by renaming.
class WatchedFile {
 public:
  static constexpr std::size_t most_copied_bytes = std::size_t{1} << 20;

  explicit WatchedFile(const std::filesystem::path& path);
  WatchedFile(const WatchedFile&) = delete;
  WatchedFile& operator=(const WatchedFile&) = delete;
  WatchedFile(WatchedFile&&) = delete;
  WatchedFile& operator=(WatchedFile&&) = delete;
  ~WatchedFile();

  [[nodiscard]] const MappedFile& contents() const { return contents_; }
  /// Throws, naming the file, if it has ever been written to since it was opened.
  void check() const;

 private:
  /// What the file system says of the file.
  struct Stamp {
    struct stat status{};
    bool at_path = false;
  };
  struct Mapping;

  void open();
  /// Nothing for a file that is out of reach.
  [[nodiscard]] std::optional<Stamp> stamp() const;
  [[nodiscard]] bool has_changed() const;

  std::filesystem::path path_;
  MappedFile contents_;
  std::shared_ptr<Mapping> mapping_;  ///< Null for a copy.
  mutable std::mutex mutex_;
  mutable Stamp latest_;
  mutable bool changed_ = false;
};

}  // namespace hekla

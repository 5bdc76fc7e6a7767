#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace hekla::vulkan {

/// A cache's entries of one kind.
struct CacheContents {
  std::string_view kind;
  std::vector<std::filesystem::path> files;
  std::uint64_t bytes = 0;
};

/// Bytes kept between processes. An entry that is missing, damaged or cannot be written costs only time.
class DiskCache {
 public:
  enum class Kind : std::uint8_t { shaders, pipelines, tuning, devices };

  /// In $HEKLA_CACHE_DIR, or else in `hekla` in the user's cache folder.
  DiskCache();
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Empty unless the entry is there and whole.
  [[nodiscard]] std::vector<std::byte> read(Kind kind, std::string_view key) const;
  void write(Kind kind, std::string_view key, std::span<const std::byte> bytes) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::vector<CacheContents> contents() const;
  /// Leaves any other files in the folder. Throws if an entry cannot be deleted.
  void clear() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace hekla::vulkan

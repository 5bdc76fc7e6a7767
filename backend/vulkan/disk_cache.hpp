#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace hekla::vulkan {

/// Bytes kept between processes. An entry that is missing, damaged or cannot be written costs only time.
class DiskCache {
 public:
  /// In $HEKLA_CACHE_DIR, or else in `hekla` in the user's cache folder.
  DiskCache();
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Empty unless the entry is there and whole.
  [[nodiscard]] std::vector<std::byte> read(std::string_view key) const;
  void write(std::string_view key, std::span<const std::byte> bytes) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace hekla::vulkan

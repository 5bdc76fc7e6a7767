#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace hekla {

/// Text is UTF-8 everywhere. On Windows a path's own conversions follow the host's code page instead.
std::string utf8(const std::filesystem::path& path);
std::filesystem::path path_from_utf8(std::string_view text);

/// A file's contents, mapped read-only for as long as `owner` lives.
struct MappedFile {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

std::size_t size_of_file(const std::filesystem::path& path);
/// For a short use. What a model keeps mapped is a `WatchedFile`.
MappedFile map_file(const std::filesystem::path& path);
MappedFile copy_of_file(const std::filesystem::path& path);

/// A file that appears under its name whole or not at all: it is written beside it, and renamed by `commit`.
class PendingFile {
 public:
  explicit PendingFile(std::filesystem::path path);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  PendingFile(PendingFile&&) = delete;
  PendingFile& operator=(PendingFile&&) = delete;
  ~PendingFile();

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  std::FILE* file_;
};

}  // namespace hekla

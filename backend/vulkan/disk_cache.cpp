#include "backend/vulkan/disk_cache.hpp"

#include <algorithm>
#include <cstdlib>
#include <format>

#include "backend/base/digest.hpp"
#include "backend/base/files.hpp"
#include "hekla/error.hpp"

namespace hekla::vulkan {
namespace {

std::filesystem::path environment_path(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::filesystem::path users_folder() {
  if (auto own = environment_path("HEKLA_CACHE_DIR"); !own.empty()) return own;
  if (const auto caches = environment_path("XDG_CACHE_HOME"); !caches.empty()) return caches / "hekla";
  if (const auto home = environment_path("HOME"); !home.empty()) return home / ".cache" / "hekla";
  return {};
}

std::string file_name(std::string_view key) {
  const Digest digest = digest_of(key);
  return std::format("{:016x}{:016x}", digest[0], digest[1]);
}

}  // namespace

DiskCache::DiskCache() : folder_(users_folder()) {}

// An entry is the digest of its bytes, then the bytes.
std::vector<std::byte> DiskCache::read(std::string_view key) const {
  if (folder_.empty()) return {};
  try {
    const MappedFile file = map_file(folder_ / file_name(key));
    if (file.bytes.size() < sizeof(Digest)) return {};
    const auto bytes = file.bytes.subspan(sizeof(Digest));
    const Digest digest = digest_of(bytes);
    if (!std::ranges::equal(std::as_bytes(std::span(digest)), file.bytes.first(sizeof(Digest)))) return {};
    return {bytes.begin(), bytes.end()};
  } catch (const Error&) {
    return {};
  }
}

void DiskCache::write(std::string_view key, std::span<const std::byte> bytes) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  try {
    const Digest digest = digest_of(bytes);
    PendingFile file(folder_ / file_name(key));
    file.write(std::as_bytes(std::span(digest)));
    file.write(bytes);
    file.commit();
  } catch (const Error&) {
    return;
  }
}

}  // namespace hekla::vulkan

#include "backend/vulkan/disk_cache.hpp"

#include <algorithm>
#include <array>

#include "backend/base/digest.hpp"
#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/base/system.hpp"

namespace hekla::vulkan {
namespace {

std::filesystem::path users_folder() {
  if (auto own = os::path_variable("HEKLA_CACHE_DIR"); !own.empty()) return own;
  const std::filesystem::path caches = os::users_caches();
  return caches.empty() ? caches : caches / "hekla";
}

constexpr std::array<std::string_view, 4> kind_names{"shaders", "pipelines", "tuning", "devices"};
constexpr std::size_t digest_digits = 32;

std::string file_name(DiskCache::Kind kind, std::string_view key) {
  const Digest digest = digest_of(key);
  return formatted("{:016x}{:016x}.{}", digest[0], digest[1], kind_names.at(static_cast<std::size_t>(kind)));
}

}  // namespace

DiskCache::DiskCache() : folder_(users_folder()) {}

// An entry is the digest of its bytes, then the bytes.
std::vector<std::byte> DiskCache::read(Kind kind, std::string_view key) const {
  if (folder_.empty()) return {};
  try {
    const MappedFile file = map_file(folder_ / file_name(kind, key));
    if (file.bytes.size() < sizeof(Digest)) return {};
    const auto bytes = file.bytes.subspan(sizeof(Digest));
    const Digest digest = digest_of(bytes);
    if (!std::ranges::equal(std::as_bytes(std::span(digest)), file.bytes.first(sizeof(Digest)))) return {};
    return {bytes.begin(), bytes.end()};
  } catch (const Error&) {
    return {};
  }
}

void DiskCache::write(Kind kind, std::string_view key, std::span<const std::byte> bytes) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  try {
    const Digest digest = digest_of(bytes);
    PendingFile file(folder_ / file_name(kind, key));
    file.write(std::as_bytes(std::span(digest)));
    file.write(bytes);
    file.commit();
  } catch (const Error&) {
    return;
  }
}

std::vector<CacheContents> DiskCache::contents() const {
  std::vector<CacheContents> kinds(kind_names.size());
  std::ranges::transform(kind_names, kinds.begin(), [](std::string_view name) { return CacheContents{name}; });
  std::error_code gone;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder_, gone)) {
    const std::string name = utf8(entry.path().filename());
    const auto kind = std::ranges::find_if(kinds, [&](const CacheContents& own) {
      return name.find('.') == digest_digits && name.substr(digest_digits + 1) == own.kind;
    });
    const std::uint64_t bytes = entry.file_size(gone);
    if (kind == kinds.end() || gone) continue;
    kind->files.push_back(entry.path());
    kind->bytes += bytes;
  }
  return kinds;
}

void DiskCache::clear() const {
  for (const CacheContents& kind : contents()) {
    for (const std::filesystem::path& file : kind.files) {
      std::error_code error;
      std::filesystem::remove(file, error);
      if (error) fail("cannot delete {}: {}", utf8(file), error.message());
    }
  }
}

}  // namespace hekla::vulkan

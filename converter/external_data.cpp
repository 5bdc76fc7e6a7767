#include "converter/external_data.hpp"

#include <algorithm>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/graph/file_format.hpp"

namespace hekla {
namespace {

namespace fs = std::filesystem;

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) fail("cannot read the external data \"{}\": {}", utf8(path), error.message());
  return real;
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

fs::path ExternalData::resolve(const std::string& location) const {
  if (model_.empty()) fail("it is in external data, which only a model that is loaded from a path can have");
  const fs::path relative = path_from_utf8(location).lexically_normal();
  if (relative.empty() || location.find('\0') != std::string::npos) fail("its external data names no file");
  if (!relative.has_root_path() && *relative.begin() != "..") {
    const fs::path folder = real_path(fs::absolute(model_).parent_path());
    fs::path real = real_path(folder / relative);
    // In a hub's cache the model and its data are both links, into one folder of blobs.
    if (lies_within(real, folder) || real.parent_path() == real_path(model_).parent_path()) return real;
  }
  fail("the external data \"{}\" lies outside the model's folder", location);
}

MappedFile ExternalData::read(const std::string& location, std::uint64_t offset, std::size_t size) {
  auto known = files_.find(location);
  const bool first_use = known == files_.end();
  if (first_use) known = files_.emplace(location, std::make_shared<const WatchedFile>(resolve(location))).first;
  const auto& [bytes, owner] = known->second->contents();
  try {
    // A pointer file is long enough to pass for a small tensor.
    if (first_use && !bytes.empty()) refuse_placeholder(bytes);
    if (offset > bytes.size() || size > bytes.size() - offset) {
      fail("the file is cut short: it has {} bytes, but the tensor takes {} from offset {}", bytes.size(), size,
           offset);
    }
  } catch (const Error& error) {
    fail("external data \"{}\": {}", location, error.what());
  }
  return {.bytes = bytes.subspan(offset, size), .owner = owner};
}

std::vector<std::shared_ptr<const WatchedFile>> ExternalData::files() const {
  std::vector<std::shared_ptr<const WatchedFile>> files;
  files.reserve(files_.size());
  for (const auto& [location, file] : files_) files.push_back(file);
  return files;
}

}  // namespace hekla

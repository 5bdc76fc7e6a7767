#include "tools/file_kinds.hpp"

#include <algorithm>
#include <cctype>

#include "backend/base/files.hpp"
#include "backend/graph/file_format.hpp"
#include "hekla/onnx.hpp"

namespace hekla::tools {

bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::equal(path.extension().string(), extension, {}, lower);
}

Model load_model(const std::filesystem::path& path) {
  // The extension decides who explains a damaged file.
  if (has_extension(path, ".hekla") || has_file_magic(map_file(path).bytes)) return Model::load(path);
  return load_onnx(path);
}

}  // namespace hekla::tools

#include "tools/file_kinds.hpp"

#include <algorithm>
#include <cctype>

#include "backend/base/files.hpp"
#include "backend/graph/file_format.hpp"
#include "converter/unsupported_model.hpp"
#include "hekla/checkpoint.hpp"
#include "hekla/onnx.hpp"
#include "ops/builtin.hpp"

namespace hekla::tools {

bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::equal(utf8(path.extension()), extension, {}, lower);
}

Model load_model(const std::filesystem::path& path) {
  if (is_checkpoint(path)) return load_checkpoint(path);
  // The extension decides who explains a damaged file.
  if (has_extension(path, ".hekla") || has_file_magic(map_file(path).bytes)) return Model::load(path);
  return load_onnx(path);
}

Model load_runnable_model(const std::filesystem::path& path, std::span<const Operator> operators) try {
  Model model = load_model(path);
  builtin_registry(operators).check(*ModelAccess::graph(model));
  return model;
} catch (const UnsupportedModel& unsupported) {
  Refusals refusals = unsupported.findings().refusals;
  builtin_registry(operators).collect_refusals(unsupported.findings().graph, refusals);
  throw Error(refusals.text(), Cause::unsupported);
}

}  // namespace hekla::tools

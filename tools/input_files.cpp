#include "tools/input_files.hpp"

#include <optional>

#include "backend/base/fail.hpp"
#include "converter/tensor_file.hpp"
#include "tools/file_kinds.hpp"
#include "tools/npy.hpp"
#include "tools/npz.hpp"

namespace hekla::tools {
namespace {

/// The input that an argument names, if any. Both names and paths may contain "=".
std::optional<std::string> named_input(const Model& model, const std::string& argument) {
  std::string longest;
  for (const TensorInfo& input : model.inputs()) {
    if (input.name.size() > longest.size() && argument.starts_with(input.name + "=")) longest = input.name;
  }
  if (!longest.empty()) return longest;
  const std::size_t separator = argument.find('=');
  std::error_code ignored;
  if (separator == std::string::npos || std::filesystem::exists(argument, ignored)) return std::nullopt;
  return argument.substr(0, separator);
}

Tensor read_named(const std::string& name, const std::filesystem::path& path) {
  if (has_extension(path, ".pb")) return read_onnx_tensor(path);
  if (!has_extension(path, ".npz")) return read_npy(path);
  const Tensors arrays = read_npz(path);
  const auto array = arrays.size() == 1 ? arrays.begin() : arrays.find(name);
  if (array == arrays.end()) fail("\"{}\" has {} arrays, and none of that name", path.string(), arrays.size());
  return array->second;
}

Tensors read_argument(const Model& model, const std::string& argument) {
  if (const std::optional<std::string> name = named_input(model, argument)) {
    try {
      return {{*name, read_named(*name, argument.substr(name->size() + 1))}};
    } catch (const Error& error) {
      fail("input \"{}\": {}", *name, error.what());
    }
  }
  if (has_extension(argument, ".npz")) return read_npz(argument);
  fail("\"{0}\" needs the name of its input, as in -i {1}={0}", argument,
       model.inputs().empty() ? "NAME" : model.inputs()[0].name);
}

}  // namespace

Tensors read_inputs(const Model& model, const std::vector<std::string>& arguments) {
  Tensors inputs;
  for (const std::string& argument : arguments) {
    for (const auto& [name, tensor] : read_argument(model, argument)) {
      if (!inputs.emplace(name, tensor).second) fail("input \"{}\" is given twice", name);
    }
  }
  return inputs;
}

}  // namespace hekla::tools

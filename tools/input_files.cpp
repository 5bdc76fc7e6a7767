#include "tools/input_files.hpp"

#include <algorithm>
#include <optional>

#include "backend/base/fail.hpp"
#include "backend/graph/graph.hpp"
#include "converter/tensor_file.hpp"
#include "tools/file_kinds.hpp"
#include "tools/image_files.hpp"
#include "tools/npy.hpp"
#include "tools/npz.hpp"

namespace hekla::tools {
namespace {

std::vector<TensorInfo> all_declared(const Model& model) {
  std::vector<TensorInfo> all = model.inputs();
  all.insert(all.end(), model.optional_inputs().begin(), model.optional_inputs().end());
  return all;
}

/// The input that an argument names, if any. Both names and paths may contain "=".
std::optional<std::string> named_input(const Model& model, const std::string& argument) {
  std::string longest;
  for (const TensorInfo& input : all_declared(model)) {
    if (input.name.size() > longest.size() && argument.starts_with(input.name + "=")) longest = input.name;
  }
  if (!longest.empty()) return longest;
  const std::size_t separator = argument.find('=');
  std::error_code ignored;
  if (separator == std::string::npos || std::filesystem::exists(argument, ignored)) return std::nullopt;
  return argument.substr(0, separator);
}

Tensor read_array(const std::string& name, const std::filesystem::path& path) {
  if (has_extension(path, ".pb")) return read_onnx_tensor(path);
  return has_extension(path, ".npz") ? read_npz(path, name).begin()->second : read_npy(path);
}

class InputReader {
 public:
  InputReader(const Model& model, const ImageArguments& images) : model_(model), images_(images) {}

  Tensors read(const std::string& argument) {
    if (const std::optional<std::string> name = named_input(model_, argument)) {
      return read_named(*name, argument.substr(name->size() + 1));
    }
    if (has_extension(argument, ".npz")) return read_npz(argument);
    const std::vector<TensorInfo>& inputs = model_.inputs();
    if (inputs.size() == 1 && is_image_file(argument)) return read_named(inputs[0].name, argument);
    fail("\"{0}\" needs the name of its input, as in -i {1}={0}", argument, inputs.empty() ? "NAME" : inputs[0].name);
  }

  [[nodiscard]] bool met_image() const { return met_image_; }

 private:
  Tensors read_named(const std::string& name, const std::filesystem::path& path) {
    try {
      if (!is_image_file(path)) return {{name, read_array(name, path)}};
      met_image_ = true;
      // The session refuses an unknown name, and lists the right ones.
      const std::vector<TensorInfo> all = all_declared(model_);
      const auto declared = std::ranges::find(all, name, &TensorInfo::name);
      const TensorInfo input = declared == all.end() ? TensorInfo{} : *declared;
      return {{name, tensor_from_image(read_image(path), input, images_)}};
    } catch (const Error& error) {
      fail("input \"{}\": {}", name, error.what());
    }
  }

  const Model& model_;
  const ImageArguments& images_;
  bool met_image_ = false;
};

}  // namespace

Tensors read_inputs(const Model& model, const InputArguments& arguments) {
  InputReader reader(model, arguments.images);
  Tensors inputs;
  for (const std::string& argument : arguments.files) {
    for (const auto& [name, tensor] : reader.read(argument)) {
      if (!inputs.emplace(name, tensor).second) fail("input \"{}\" is given twice", name);
    }
  }
  if (arguments.images.any() && !reader.met_image())
    fail("--resize, --mean and --std are for images, and no input is one");
  return inputs;
}

Model model_taking(const Model& model, const Tensors& inputs) {
  std::vector<std::string> names;
  for (const TensorInfo& input : model.optional_inputs()) {
    if (inputs.contains(input.name)) names.push_back(input.name);
  }
  return names.empty() ? model : Model::from_graph(with_inputs(*ModelAccess::graph(model), names));
}

}  // namespace hekla::tools

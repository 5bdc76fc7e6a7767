#include "backend/session/inputs.hpp"

#include <algorithm>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/graph/graph_limits.hpp"

namespace hekla {
namespace {

std::string names_of(std::span<const TensorInfo> declared) {
  std::string names;
  for (const TensorInfo& input : declared) names += formatted("{}\"{}\"", names.empty() ? "" : ", ", input.name);
  return names.empty() ? "none" : names;
}

Tensor with_type(const TensorInfo& declared, const Tensor& given) {
  Tensor converted = convert(given, declared.type);
  if (given.type() == declared.type || (is_float(given.type()) && is_float(declared.type))) return converted;
  // The reals differ where a sign or a fraction was lost, and the integers where low bits were.
  if ((reals_of(converted) != reals_of(given)).any() || (integers_of(converted) != integers_of(given)).any()) {
    fail("input \"{}\" is {}, and converting it to the model's {} would change its values", declared.name,
         name_of(given.type()), name_of(declared.type));
  }
  return converted;
}

}  // namespace

std::size_t index_of(std::string_view name, std::span<const TensorInfo> declared, std::string_view role) {
  const auto found = std::ranges::find(declared, name, &TensorInfo::name);
  if (found == declared.end()) fail("the model has no {} \"{}\"", role, name);
  return found - declared.begin();
}

// Axes that share a symbol are not compared: exporters give one name to sizes that differ.
void check_shape(const TensorInfo& declared, std::span<const std::int64_t> shape) {
  check_value_limits(shape);
  const auto fits = [](const Dimension& axis, std::int64_t size) { return axis.size < 0 || axis.size == size; };
  if (declared.shape && !std::ranges::equal(*declared.shape, shape, fits)) {
    fail("input \"{}\" has shape {}, but the model expects {}", declared.name, to_string(shape),
         to_string(*declared.shape));
  }
}

Tensor accept_input(const TensorInfo& declared, const Tensor& given) {
  check_shape(declared, given.shape());
  return with_type(declared, given);
}

std::vector<Tensor> accept_inputs(std::span<const TensorInfo> declared, const Tensors& given, const Tensors& optional) {
  for (const auto& [name, tensor] : given) {
    if (std::ranges::find(declared, name, &TensorInfo::name) == declared.end()) {
      fail("the model has no input \"{}\"; it takes {}", name, names_of(declared));
    }
  }
  std::vector<Tensor> inputs;
  for (const TensorInfo& input : declared) {
    const auto found = given.find(input.name);
    if (found == given.end() && !optional.contains(input.name)) {
      fail("input \"{}\" is missing; the model takes {}", input.name, names_of(declared));
    }
    inputs.push_back(found == given.end() ? Tensor() : accept_input(input, found->second));
  }
  return inputs;
}

}  // namespace hekla

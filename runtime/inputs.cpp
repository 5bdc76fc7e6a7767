#include "runtime/inputs.hpp"

#include <algorithm>
#include <cmath>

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

bool are_equal(const Tensor& integers, const Tensor& others) {
  const Reals reals = reals_of(others);
  // Converting a float saturates, and so would take this one for the largest integer.
  const double end = integers.type() == DataType::uint64 ? 0x1p64 : 0x1p63;
  if (is_float(others.type()) && (reals >= end).any()) return false;
  // The reals differ where a sign or a fraction was lost, and the integers where low bits were.
  return (reals == reals_of(integers)).all() &&
         (integers_of(convert(others, integers.type())) == integers_of(integers)).all();
}

bool are_same_reals(const Reals& a, const Reals& b) { return (a == b || (a.isNaN() && b.isNaN())).all(); }

/// Whether rounding has made a finite float infinite.
bool has_overflowed(const Tensor& given, const Tensor& rounded) {
  if (bits_of(rounded.type()) > bits_of(given.type())) return false;
  const auto is_infinite = [](float value) { return std::isinf(value); };
  // NumPy's doubles come this way in every run, and are spared the copies.
  if (rounded.type() == DataType::float32 && std::ranges::none_of(rounded.values<float>(), is_infinite)) return false;
  return (reals_of(rounded).isInf() && reals_of(given).isFinite()).any();
}

}  // namespace

Tensor with_declared_type(const TensorInfo& declared, const Tensor& given, std::string_view role) {
  if (declared.type == DataType::undefined) return given;
  if (given.type() == declared.type) return given;
  // Through floats, since an integer would stand for a code.
  if (is_minifloat(given.type())) return with_declared_type(declared, widened(given), role);
  Tensor converted = convert(is_minifloat(declared.type) ? convert(given, DataType::float64) : given, declared.type);
  const auto keeps_values = [&] {
    if (is_minifloat(declared.type)) return are_same_reals(reals_of(given), reals_of(converted));
    if (!is_float(given.type())) return are_equal(given, converted);
    return is_float(declared.type) ? !has_overflowed(given, converted) : are_equal(converted, given);
  };
  if (!keeps_values()) {
    fail("{} \"{}\" is {}, and converting it to the model's {} would change its values", role, declared.name,
         name_of(given.type()), name_of(declared.type));
  }
  return converted;
}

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

Tensor accept_input(const TensorInfo& declared, const Tensor& given, Precision precision) {
  check_shape(declared, given.shape());
  if (precision == Precision::fp16 && declared.type == DataType::float16 && is_float(given.type()))
    return saturate_to_half(given);
  return with_declared_type(declared, given, "input");
}

std::vector<Tensor> accept_inputs(std::span<const TensorInfo> declared, const Tensors& given, Precision precision,
                                  const Tensors& optional) {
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
    inputs.push_back(found == given.end() ? Tensor() : accept_input(input, found->second, precision));
  }
  return inputs;
}

}  // namespace hekla

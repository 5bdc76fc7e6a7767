#include "tools/generated_inputs.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <charconv>
#include <random>
#include <ranges>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/graph/types.hpp"

namespace hekla::tools {
namespace {

using Shapes = std::map<std::string, Shape>;
using Symbols = std::map<std::string, std::int64_t>;

std::pair<std::string, Shape> parse_shape(std::string_view argument) {
  const std::size_t separator = argument.rfind('=');
  bool valid = separator != std::string_view::npos;
  Shape shape;
  for (const auto digits : std::views::split(argument.substr(separator + 1), 'x')) {
    const char* const end = digits.data() + digits.size();
    shape.push_back(0);
    const auto [stop, error] = std::from_chars(digits.data(), end, shape.back());
    valid = valid && error == std::errc{} && stop == end && shape.back() >= 0;
  }
  if (!valid) fail("--shape \"{}\" is not of the form NAME=1x3x224x224", argument);
  return {std::string(argument.substr(0, separator)), shape};
}

Shapes known_shapes(const Model& model, const std::vector<std::string>& arguments, const Tensors& inputs) {
  Shapes shapes;
  for (const auto& [name, tensor] : inputs) shapes.emplace(name, tensor.shape());
  for (const std::string& argument : arguments) {
    const auto [name, shape] = parse_shape(argument);
    if (std::ranges::find(model.inputs(), name, &TensorInfo::name) == model.inputs().end()) {
      fail("--shape names \"{}\", which is not an input of the model; `hekla inspect` lists them", name);
    }
    if (!shapes.emplace(name, shape).second) fail("input \"{}\" is given twice", name);
  }
  return shapes;
}

Symbols bind_symbols(const Model& model, const Shapes& shapes) {
  Symbols symbols;
  for (const TensorInfo& input : model.inputs()) {
    const auto known = shapes.find(input.name);
    if (known == shapes.end() || !input.shape) continue;
    const std::vector<Dimension>& declared = *input.shape;
    if (declared.size() != known->second.size()) {
      fail("input \"{}\" has shape {}, but the model expects {}", input.name, to_string(known->second),
           to_string(declared));
    }
    for (std::size_t axis = 0; axis < declared.size(); ++axis) {
      if (!declared[axis].name.empty()) symbols.emplace(declared[axis].name, known->second[axis]);
    }
  }
  return symbols;
}

Shape declared_shape(const TensorInfo& input, const Symbols& symbols) {
  if (!input.shape) fail("input \"{0}\" declares no shape; give one, as in --shape {0}=1x3x224x224", input.name);
  Shape shape;
  std::string example;
  for (const Dimension& axis : *input.shape) {
    const auto symbol = symbols.find(axis.name);
    shape.push_back(axis.size < 0 && symbol != symbols.end() ? symbol->second : axis.size);
    example += formatted("{}{}", example.empty() ? "" : "x", shape.back() < 0 ? 1 : shape.back());
  }
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; })) {
    fail("input \"{0}\" has the open shape {1}; choose its sizes, as in --shape {0}={2}", input.name,
         to_string(*input.shape), example);
  }
  return shape;
}

template <class Float>
Tensor normal_floats(DataType type, const Shape& shape, std::mt19937& random) {
  std::normal_distribution<float> normal;
  std::vector<Float> values(static_cast<std::size_t>(element_count(shape)));
  std::ranges::generate(values, [&] { return static_cast<Float>(normal(random)); });
  return Tensor::of(type, shape, std::move(values));
}

Tensor ones(DataType type, const Shape& shape) {
  const std::size_t size = size_of(type);
  std::vector<std::uint8_t> bytes(static_cast<std::size_t>(element_count(shape)) * size);
  for (std::size_t lowest = 0; lowest < bytes.size(); lowest += size) bytes[lowest] = 1;
  return Tensor::of(type, shape, std::move(bytes));
}

/// In the declared type, so that no conversion is timed.
Tensor generate(DataType type, const Shape& shape, std::mt19937& random) {
  switch (type) {
    case DataType::float32: return normal_floats<float>(type, shape, random);
    case DataType::float64: return normal_floats<double>(type, shape, random);
    case DataType::float16: return normal_floats<Eigen::half>(type, shape, random);
    case DataType::bfloat16: return normal_floats<Eigen::bfloat16>(type, shape, random);
    default:
      return is_minifloat(type) ? convert(convert(ones(DataType::uint8, shape), DataType::float32), type)
                                : convert(ones(in_whole_bytes(type), shape), type);
  }
}

}  // namespace

void generate_missing_inputs(const Model& model, const std::vector<std::string>& shape_arguments, Tensors& inputs) {
  const Shapes shapes = known_shapes(model, shape_arguments, inputs);
  const Symbols symbols = bind_symbols(model, shapes);
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): every benchmark should see the same values.
  for (const TensorInfo& input : model.inputs()) {
    if (inputs.contains(input.name)) continue;
    const Shape shape = shapes.contains(input.name) ? shapes.at(input.name) : declared_shape(input, symbols);
    try {
      inputs.emplace(input.name, generate(input.type, shape, random));
    } catch (const std::bad_alloc&) {
      fail("input \"{}\" of shape {} does not fit in host memory", input.name, to_string(shape));
    }
  }
}

}  // namespace hekla::tools

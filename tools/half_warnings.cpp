#include "tools/half_warnings.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/graph/graph.hpp"
#include "tools/input_files.hpp"

namespace hekla::tools {
namespace {

bool is_finite(const Tensor& tensor) {
  const auto finite = [](auto value) { return std::isfinite(value); };
  const auto exponent_below = [&](unsigned all_ones) {
    return std::ranges::none_of(tensor.values<std::uint16_t>(),
                                [&](unsigned bits) { return (bits & all_ones) == all_ones; });
  };
  switch (tensor.type()) {
    case DataType::float32: return std::ranges::all_of(tensor.values<float>(), finite);
    case DataType::float64: return std::ranges::all_of(tensor.values<double>(), finite);
    case DataType::float16: return exponent_below(0x7C00);
    case DataType::bfloat16: return exponent_below(0x7F80);
    default: return true;
  }
}

bool saturates(const Tensor& tensor) {
  const auto past = [](double value) { return std::isfinite(value) && std::abs(value) > half_limit; };
  if (tensor.type() == DataType::float64) return std::ranges::any_of(tensor.values<double>(), past);
  return tensor.type() == DataType::float32 && std::ranges::any_of(tensor.values<float>(), past);
}

/// A model that computes in halves often takes and gives float32.
bool has_halves(const Graph& graph) {
  constexpr DataType half = DataType::float16;
  const auto makes_halves = [](const Node& node) {
    const auto to = node.attributes.find("to");
    const auto* const type = to == node.attributes.end() ? nullptr : std::get_if<std::int64_t>(&to->second);
    return (type != nullptr && *type == static_cast<std::int64_t>(half)) ||
           std::ranges::any_of(subgraphs(node), [](const Graph* inner) { return has_halves(*inner); });
  };
  return std::ranges::count(graph.inputs, half, &TensorInfo::type) > 0 ||
         std::ranges::count(graph.outputs, half, &TensorInfo::type) > 0 ||
         std::ranges::count(std::views::values(graph.initializers), half, &Tensor::type) > 0 ||
         std::ranges::any_of(graph.nodes, makes_halves);
}

}  // namespace

std::string half_warnings(const Model& model, Precision precision, const Tensors& inputs, const Tensors& outputs) {
  std::string lines;
  const Model taking = model_taking(model, inputs);
  for (const TensorInfo& input : taking.inputs()) {
    const bool narrowed = precision == Precision::fp16 && is_float(input.type);
    if (!narrowed || !saturates(inputs.at(input.name))) continue;
    lines += formatted("hekla: warning: input \"{}\" has values past ±{}, which fp16 may saturate\n", input.name,
                       half_limit);
  }
  if (precision == Precision::fp32 || (precision == Precision::model && !has_halves(*ModelAccess::graph(model)))) {
    return lines;
  }
  for (const auto& [name, tensor] : outputs) {
    if (is_finite(tensor)) continue;
    lines += formatted(
        "hekla: warning: output \"{}\" holds infinity or NaN; `hekla compare` shows where fp16 overflows\n", name);
  }
  return lines;
}

}  // namespace hekla::tools

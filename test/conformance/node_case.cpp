#include "test/conformance/node_case.hpp"

#include <hekla_onnx.pb.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "converter/tensor_file.hpp"
#include "hekla/onnx.hpp"
#include "hekla/session.hpp"

namespace hekla::test {
namespace {

/// These expect the draws of NumPy's generator, so only shapes and types count.
bool is_random(std::string_view name) {
  constexpr std::array dropouts{"test_training_dropout", "test_training_dropout_default",
                                "test_training_dropout_default_mask", "test_training_dropout_mask"};
  return name.starts_with("test_bernoulli") || std::ranges::count(dropouts, name) > 0;
}

bool has_known_type(const onnx::ValueInfoProto& value) {
  return data_type_of(value.type().tensor_type().elem_type()).has_value();
}

// The converter is not asked, since what it refuses must be counted too.
onnx::GraphProto read_declarations(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  onnx::ModelProto model;
  if (!model.ParseFromArray(file.bytes.data(), static_cast<int>(file.bytes.size()))) {
    fail("\"{}\" is damaged", path.string());
  }
  // The data sets have nothing for the weights, which old exports list as inputs too.
  onnx::GraphProto graph = model.graph();
  graph.clear_input();
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    const auto is_its_default = [&](const onnx::TensorProto& weight) { return weight.name() == input.name(); };
    if (std::ranges::none_of(graph.initializer(), is_its_default)) *graph.add_input() = input;
  }
  return graph;
}

template <class Declarations>
Tensors read_data_set(const std::filesystem::path& folder, std::string_view role, const Declarations& declared) {
  Tensors tensors;
  for (int index = 0; index < declared.size(); ++index) {
    const std::filesystem::path path = folder / "test_data_set_0" / formatted("{}_{}.pb", role, index);
    tensors.emplace(declared[index].name(), read_onnx_tensor(path));
  }
  return tensors;
}

template <class Array, class Agree>
std::string first_difference(const Array& found, const Array& expected, const Agree& agree) {
  for (std::int64_t index = 0; index < expected.size(); ++index) {
    if (agree(found[index], expected[index])) continue;
    return formatted("has {} at element {}, not {}", found[index], index, expected[index]);
  }
  return {};
}

/// Empty if there is none.
std::string difference(const Tensor& found, const Tensor& expected, bool values_count) {
  if (found.type() != expected.type() || found.shape() != expected.shape()) {
    return formatted("is {} {}, not {} {}", name_of(found.type()), to_string(found.shape()), name_of(expected.type()),
                     to_string(expected.shape()));
  }
  if (!values_count) return {};
  const bool has_reals = is_float(expected.type()) || is_minifloat(expected.type());
  if (!has_reals) return first_difference(integers_of(found), integers_of(expected), std::equal_to());
  const double scale = bits_of(expected.type()) == 16 ? 10 : 1;
  return first_difference(reals_of(found), reals_of(expected), [&](double value, double wanted) {
    if (std::isfinite(wanted)) return std::abs(value - wanted) <= scale * (1e-5 + 1e-3 * std::abs(wanted));
    return std::isnan(wanted) ? std::isnan(value) : value == wanted;
  });
}

}  // namespace

Outcome run_node_case(const std::filesystem::path& folder, const Device& device, Precision precision) {
  const onnx::GraphProto graph = read_declarations(folder / "model.onnx");
  if (!std::ranges::all_of(graph.input(), has_known_type)) return {};
  if (!std::ranges::all_of(graph.output(), has_known_type)) return {};
  const Tensors inputs = read_data_set(folder, "input", graph.input());
  Tensors outputs;
  try {
    outputs = Session(load_onnx(folder / "model.onnx"), device, {.precision = precision}).run(inputs);
  } catch (const Error& error) {
    const bool may_narrow = precision == Precision::model &&
                            std::string_view(error.what()).find("--precision fp32") != std::string_view::npos;
    if (!may_narrow) return {Verdict::refused, error.what()};
    const Outcome narrowed = run_node_case(folder, device, Precision::fp32);
    return narrowed.verdict == Verdict::passed ? Outcome{Verdict::narrowed} : narrowed;
  } catch (const std::exception& error) {
    return {Verdict::wrong, formatted("something other than an Error was thrown: {}", error.what())};
  }
  const bool values_count = !is_random(folder.filename().string());
  for (auto [name, expected] : read_data_set(folder, "output", graph.output())) {
    if (precision == Precision::fp32 && expected.type() == DataType::float64) {
      expected = convert(convert(expected, DataType::float32), DataType::float64);
    }
    const auto found = outputs.find(name);
    const std::string fault = found == outputs.end() ? "is missing" : difference(found->second, expected, values_count);
    if (!fault.empty()) return {Verdict::wrong, formatted("output \"{}\" {}", name, fault)};
  }
  return {Verdict::passed};
}

}  // namespace hekla::test

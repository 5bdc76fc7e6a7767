#include <algorithm>
#include <cmath>
#include <iostream>

#include "backend/base/formatted.hpp"
#include "tools/classes.hpp"
#include "tools/file_kinds.hpp"
#include "tools/input_files.hpp"
#include "tools/output_files.hpp"
#include "tools/phrases.hpp"
#include "tools/progress_line.hpp"
#include "tools/stopwatch.hpp"
#include "tools/subcommands.hpp"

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

void warn_of_overflow(const Tensors& outputs, Precision precision) {
  for (const auto& [name, tensor] : outputs) {
    const bool halves =
        precision == Precision::fp16 || (precision == Precision::model && tensor.type() == DataType::float16);
    if (!halves || is_finite(tensor)) continue;
    std::cerr << formatted(
        "hekla: warning: output \"{}\" holds infinity or NaN; `hekla compare` shows where fp16 overflows\n", name);
  }
}

}  // namespace

void run(const SessionArguments& arguments, const RunArguments& options) {
  const Stopwatch loading;
  const Model model = load_runnable_model(arguments.model, arguments.operators);
  const Tensors inputs = read_inputs(model, arguments.inputs);
  const std::vector<std::string> labels =
      options.labels.empty() ? std::vector<std::string>() : read_labels(options.labels);
  const Device device = arguments.open_device();
  ProgressLine progress;
  Session session(model, device, arguments.options(progress));
  const double load_time = loading.milliseconds();

  const Stopwatch running;
  const Tensors outputs = session.run(inputs);
  const double run_time = running.milliseconds();
  progress.erase();

  const std::string classes = options.top > 0 ? best_classes(model, outputs, options.top, labels) : "";
  if (!options.output.empty()) write_outputs(options.output, model, outputs);
  warn_of_overflow(outputs, arguments.precision);
  std::cout << classes
            << formatted("{}: loaded in {:.0f} ms, first run in {:.1f} ms\n", device_phrase(device.info()), load_time,
                         run_time);
}

}  // namespace hekla::tools

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "backend/base/formatted.hpp"
#include "backend/graph/types.hpp"
#include "runtime/inputs.hpp"
#include "tools/file_kinds.hpp"
#include "tools/generated_inputs.hpp"
#include "tools/input_files.hpp"
#include "tools/phrases.hpp"
#include "tools/progress_line.hpp"
#include "tools/stopwatch.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {
namespace {

constexpr std::size_t least_runs = 5;
constexpr double default_seconds = 1;

/// All times are in milliseconds.
struct Report {
  DeviceInfo device;
  std::string_view precision;
  double load = 0;
  double first_run = 0;
  std::vector<double> host_times;    ///< Sorted.
  std::vector<double> device_times;  ///< Sorted; empty if the device has no timestamps.
  RunStatistics statistics;
};

double median(const std::vector<double>& sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

/// By nearest rank, so the slowest of fewer than a hundred.
double p99(const std::vector<double>& sorted) { return sorted[sorted.size() - 1 - sorted.size() / 100]; }

std::string_view precision_name(Precision precision) {
  if (precision == Precision::model) return "model";
  return precision == Precision::fp16 ? "fp16" : "fp32";
}

/// The inputs in their declared types, in memory that the device reads by itself.
Tensors mapped_copies(Session& session, const Model& model, const Tensors& inputs, Precision precision) {
  Tensors mapped;
  const std::vector<TensorInfo> declared = model_taking(model, inputs).inputs();
  for (const Tensor& input : accept_inputs(declared, inputs, precision)) {
    const MappedTensor copy = session.allocate(input.type(), input.shape());
    std::ranges::copy(input.bytes(), copy.bytes().begin());
    mapped.emplace(declared[mapped.size()].name, copy.tensor());
  }
  return mapped;
}

void warm_up(Session& session, const Tensors& inputs, double seconds, ProgressLine& progress) {
  const double total = seconds * 1000;
  for (const Stopwatch elapsed; elapsed.milliseconds() < total;) {
    progress.show("warming up", static_cast<std::size_t>(elapsed.milliseconds()), static_cast<std::size_t>(total));
    session.run(inputs);
  }
}

void measure(Session& session, const Tensors& inputs, std::size_t runs, ProgressLine& progress, Report& report) {
  const Stopwatch elapsed;
  const auto permille_done = [&] {
    const std::size_t by_count = report.host_times.size() * 1000 / (runs > 0 ? runs : least_runs);
    const auto by_time = static_cast<std::size_t>(elapsed.milliseconds() / default_seconds);
    return runs > 0 ? by_count : std::min(by_count, by_time);
  };
  for (std::size_t done = 0; done < 1000; done = permille_done()) {
    progress.show("timing", done, 1000);
    const Stopwatch running;
    const Tensors outputs = session.run(inputs);
    report.host_times.push_back(running.milliseconds());
    report.statistics = session.statistics();
    if (const auto seconds = report.statistics.device_seconds) report.device_times.push_back(*seconds * 1000);
  }
  std::ranges::sort(report.host_times);
  std::ranges::sort(report.device_times);
}

void print_json(const Report& report, const Tensors& inputs) {
  using Json = nlohmann::ordered_json;
  Json shapes = Json::object();
  for (const auto& [name, tensor] : inputs) shapes[name] = tensor.shape();
  const Json json{
      {"device", report.device.name},
      {"driver", report.device.driver},
      {"precision", report.precision},
      {"shapes", shapes},
      {"host_memory", "mapped"},
      {"load_ms", report.load},
      {"first_run_ms", report.first_run},
      {"runs", report.host_times.size()},
      {"median_ms", median(report.host_times)},
      {"p99_ms", p99(report.host_times)},
      {"device_ms", report.device_times.empty() ? Json() : Json(median(report.device_times))},
      {"weight_bytes", report.statistics.weight_bytes},
      {"activation_bytes", report.statistics.activation_bytes},
      {"live_bytes", report.statistics.live_bytes},
      {"image_tensors", report.statistics.image_tensors},
      {"dispatches", report.statistics.dispatches},
      {"submits", report.statistics.submits},
  };
  // A model's names need not be UTF-8.
  std::cout << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

void print_text(const Report& report, const Tensors& inputs) {
  const auto line = [](std::string_view label, std::string_view text) {
    std::cout << formatted("{:<14}{}\n", label, text);
  };
  const RunStatistics& statistics = report.statistics;
  line("device", device_phrase(report.device));
  line("precision", report.precision);
  for (const auto& [name, tensor] : inputs) line("input", name + " " + to_string(tensor.shape()));
  line("host memory", "mapped; the inputs are filled once");
  line("load", formatted("{:.1f} ms", report.load));
  line("first run", formatted("{:.1f} ms", report.first_run));
  line("host to host", formatted("median {:.3f} ms, p99 {:.3f} ms, over {} runs", median(report.host_times),
                                 p99(report.host_times), report.host_times.size()));
  if (!report.device_times.empty()) line("on the device", formatted("median {:.3f} ms", median(report.device_times)));
  line("memory", formatted("{} of weights, {} of activations", bytes_phrase(statistics.weight_bytes),
                           bytes_phrase(statistics.activation_bytes)));
  if (statistics.image_tensors > 0) line("in images", formatted("{} tensors", statistics.image_tensors));
  line("dispatches", std::to_string(statistics.dispatches));
  line("submits", std::to_string(statistics.submits));
}

}  // namespace

void bench(const SessionArguments& arguments, const BenchArguments& options) {
  const Stopwatch reading;
  const Model model = load_model(arguments.model);
  Report report{.precision = precision_name(arguments.precision), .load = reading.milliseconds()};
  Tensors inputs = read_inputs(model, arguments.inputs);
  generate_missing_inputs(model, options.shapes, inputs);

  const Stopwatch opening;
  const Device device = arguments.open_device();
  ProgressLine progress;
  Session session(model, device, arguments.options(progress));
  report.load += opening.milliseconds();
  report.device = device.info();

  const Stopwatch running;
  inputs = mapped_copies(session, model, inputs, arguments.precision);
  session.run(inputs);
  report.first_run = running.milliseconds();

  warm_up(session, inputs, options.warmup_seconds, progress);
  measure(session, inputs, options.runs, progress, report);
  progress.erase();
  if (options.json) {
    print_json(report, inputs);
  } else {
    print_text(report, inputs);
  }
}

}  // namespace hekla::tools

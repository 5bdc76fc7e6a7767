#include <algorithm>

#include "backend/base/fail.hpp"
#include "backend/execution/host_tensor.hpp"
#include "runtime/device_state.hpp"
#include "benchmark/measurements.hpp"
#include "tools/stopwatch.hpp"

namespace hekla::benchmark {
namespace {

constexpr std::int64_t first_length = 128;
constexpr int steady_runs = 3;

Tensors inputs_of(const Model& model, std::int64_t length) {
  Tensors inputs;
  for (const TensorInfo& input : model.inputs()) {
    Integers values = Integers::Constant(length, input.name.find("mask") == std::string::npos ? 0 : 1);
    if (input.name == "input_ids") values = 100 + Integers::LinSpaced(length, 0, length - 1);
    inputs[input.name] = make_tensor(input.type, {1, length}, values);
  }
  return inputs;
}

double milliseconds_of(Session& session, const Tensors& inputs) {
  const tools::Stopwatch running;
  session.run(inputs);
  return running.milliseconds();
}

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

Figures measure_lengths(const Model& model, const Device& device, std::int64_t longest) {
  const std::optional<Gpu>& gpu = DeviceAccess::gpu(device);
  if (!gpu) fail("the reference has no plans to measure");
  Session session(model, device, {.precision = Precision::fp16});
  session.run(inputs_of(model, first_length));
  const std::size_t known_pipelines = gpu->pipelines->counts().pipelines;

  std::vector<double> extras;
  for (std::int64_t length = 1; length <= longest; ++length) {
    if (length == first_length) continue;
    const Tensors inputs = inputs_of(model, length);
    const double first = milliseconds_of(session, inputs);
    std::vector<double> steady(steady_runs);
    std::ranges::generate(steady, [&] { return milliseconds_of(session, inputs); });
    extras.push_back(first - median(steady));
  }
  const std::size_t new_pipelines = gpu->pipelines->counts().pipelines - known_pipelines;

  Session wide(model, device, {.precision = Precision::fp32});
  for (const std::int64_t length : {std::int64_t{1}, longest / 3 + 1, longest}) {
    const Tensors got = session.run(inputs_of(model, length));
    for (const auto& [name, wanted] : wide.run(inputs_of(model, length))) {
      require_close(got.at(name), wanted, std::format("{} at length {}", name, length));
    }
  }
  return {
      {"lengths", static_cast<std::uint64_t>(longest)}, {"extra_ms", median(extras)}, {"new_pipelines", new_pipelines}};
}

}  // namespace hekla::benchmark

#include <algorithm>
#include <numeric>
#include <random>

#include "backend/base/fail.hpp"
#include "backend/execution/host_tensor.hpp"
#include "benchmark/measurements.hpp"
#include "runtime/device_state.hpp"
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

/// The steady time of a session that has met all lengths, over that of one which has met only this one.
double steady_ratio(const Model& model, const Device& device, Session& ranged, std::int64_t length) {
  constexpr int rounds = 51;
  Session exact(model, device, {.precision = Precision::fp16});
  const Tensors inputs = inputs_of(model, length);
  const Tensors got = ranged.run(inputs);
  for (const auto& [name, wanted] : exact.run(inputs)) {
    require_close(got.at(name), wanted, std::format("{} at length {}", name, length));
  }
  // Each has its own stretch of runs, so that its weights are as warm in the device's cache as they would be alone.
  const auto steady = [&](Session& session) {
    std::vector<double> times(rounds);
    std::ranges::generate(times, [&] { return milliseconds_of(session, inputs); });
    return median(times);
  };
  const double ours = steady(ranged);
  const double theirs = steady(exact);
  return std::min(ours, steady(ranged)) / std::min(theirs, steady(exact));
}

/// Both ends of each range up to 512, and lengths in between.
constexpr auto compared_lengths =
    std::to_array<std::int64_t>({2,   8,   9,   16,  17,  32,  33,  48,  49,  50,  64,  65,  100, 128,
                                 129, 160, 161, 192, 193, 256, 257, 300, 320, 321, 384, 385, 450, 512});

}  // namespace

Figures measure_lengths(const Model& model, const Device& device, std::int64_t longest) {
  const std::optional<Gpu>& gpu = DeviceAccess::gpu(device);
  if (!gpu) fail("the reference has no plans to measure");
  Session session(model, device, {.precision = Precision::fp16});
  session.run(inputs_of(model, first_length));
  const std::size_t known_pipelines = gpu->pipelines->counts().pipelines;

  std::vector<std::int64_t> lengths(longest);
  std::iota(lengths.begin(), lengths.end(), 1);
  std::ranges::shuffle(lengths, std::mt19937(static_cast<unsigned>(longest)));
  std::vector<double> extras;
  for (const std::int64_t length : lengths) {
    const Tensors inputs = inputs_of(model, length);
    const std::uint64_t plans = session.statistics().plans;
    const double first = milliseconds_of(session, inputs);
    std::vector<double> steady(steady_runs);
    std::ranges::generate(steady, [&] { return milliseconds_of(session, inputs); });
    if (session.statistics().plans == plans) extras.push_back(first - median(steady));
  }
  if (extras.empty()) fail("every length has needed a plan");
  Figures figures{{"lengths", static_cast<std::uint64_t>(longest)},
                  {"plans", session.statistics().plans},
                  {"extra_ms", median(extras)},
                  {"new_pipelines", gpu->pipelines->counts().pipelines - known_pipelines}};

  double worst = 0;
  for (const std::int64_t length : compared_lengths) {
    if (length > longest) break;
    const double ratio = steady_ratio(model, device, session, length);
    figures[std::format("over_exact_at_{:03}", length)] = ratio;
    worst = std::max(worst, ratio);
  }
  figures["over_exact"] = worst;

  Session in_fp32(model, device, {.precision = Precision::fp32});
  for (const std::int64_t length : {std::int64_t{1}, longest / 3 + 1, longest}) {
    const Tensors got = session.run(inputs_of(model, length));
    for (const auto& [name, wanted] : in_fp32.run(inputs_of(model, length))) {
      require_close(got.at(name), wanted, std::format("{} at length {}", name, length));
    }
  }
  return figures;
}

}  // namespace hekla::benchmark

#include "runtime/tuner.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "backend/execution/host_tensor.hpp"

namespace hekla {
namespace {

using Clock = std::chrono::steady_clock;
using Variants = std::map<std::string, std::vector<std::string>>;
using Seconds = std::map<std::string, double>;

constexpr double least_gain = 0.03;
constexpr std::size_t most_repeats = 9;
constexpr auto most_repeating = std::chrono::milliseconds(300);
// A GPU lowers its clock while the host compiles.
constexpr auto warming = std::chrono::milliseconds(100);
// Variants differ only in the order of their sums, but deep networks in fp16 magnify that.
constexpr double tolerance = 0.05;

/// The model, planned with one variant for each task.
class Trial {
 public:
  Trial(const Graph& graph, const Registry& registry, const Gpu& gpu, SessionOptions options,
        std::span<const Tensor> inputs, Tuning tuning)
      : tuning_(std::make_shared<const Tuning>(std::move(tuning))),
        context_(graph, registry, tuned(gpu), std::move(options)),
        outputs_(context_.run(inputs)) {}

  [[nodiscard]] const Tuning& tuning() const { return *tuning_; }
  [[nodiscard]] const Context& context() const { return context_; }

  [[nodiscard]] Seconds time_tasks() const {
    const std::vector<double> dispatches = context_.time_dispatches();
    Seconds seconds;
    for (const Choice& choice : context_.plan().encoding.choices) {
      for (const double own : std::span(dispatches).subspan(choice.first, choice.count)) seconds[choice.task] += own;
    }
    return seconds;
  }

  [[nodiscard]] bool agrees_with(const Trial& other) const {
    return std::ranges::equal(outputs_, other.outputs_, [](const Tensor& own, const Tensor& wanted) {
      if (!is_float(own.type())) return true;
      const Reals x = reals_of(own);
      const Reals y = reals_of(wanted);
      return y.isFinite().select(x - y, 0).matrix().norm() <= tolerance * y.isFinite().select(y, 0).matrix().norm();
    });
  }

 private:
  [[nodiscard]] Gpu tuned(Gpu gpu) const {
    gpu.capabilities.tuning = tuning_;
    return gpu;
  }

  std::shared_ptr<const Tuning> tuning_;
  Context context_;
  std::vector<Tensor> outputs_;
};

/// The least time of each task in two trials, which take turns so that both see the same clock.
std::pair<Seconds, Seconds> time_in_turns(const Trial& usual, const Trial& other) {
  std::pair<Seconds, Seconds> least;
  const auto lower = [](Seconds& known, const Seconds& seconds) {
    for (const auto& [task, own] : seconds) known[task] = std::min(known.try_emplace(task, own).first->second, own);
  };
  const auto end = Clock::now() + most_repeating;
  for (std::size_t repeat = 0; repeat < most_repeats && (repeat < 2 || Clock::now() < end); ++repeat) {
    lower(least.first, usual.time_tasks());
    lower(least.second, other.time_tasks());
  }
  return least;
}

/// Each round tries the next variant of every task that has one left.
std::vector<Tuning> rounds_for(const Variants& others) {
  std::vector<Tuning> rounds;
  for (const auto& [task, variants] : others) {
    rounds.resize(std::max(rounds.size(), variants.size()));
    for (std::size_t round = 0; round < variants.size(); ++round) rounds[round][task] = variants[round];
  }
  return rounds;
}

/// How many trials to prepare at once: a round alone has too few new pipelines for all cores.
std::size_t trials_at_once(const Trial& usual, const Gpu& gpu) {
  const RunStatistics statistics = usual.context().statistics();
  const std::uint64_t fitting =
      gpu.device.info().memory_bytes / 4 / (statistics.weight_bytes + statistics.activation_bytes + 1);
  return std::max<std::size_t>(std::min<std::size_t>(fitting, std::thread::hardware_concurrency()), 1);
}

void add_times(const Trial& usual, const Trial& trial, std::map<std::string, TaskTimes>& times) {
  if (!trial.agrees_with(usual))
    fail("the outputs differ from run to run or between kernel variants, so no variant can be checked");
  const auto [usual_seconds, seconds] = time_in_turns(usual, trial);
  for (const auto& [task, variant] : trial.tuning()) {
    TaskTimes& own = times[task];
    const double scale = own.seconds.try_emplace(own.usual, usual_seconds.at(task)).first->second;
    own.seconds[variant] = seconds.at(task) * scale / usual_seconds.at(task);
  }
}

}  // namespace

std::string TaskTimes::best() const {
  const auto fastest = std::ranges::min_element(seconds, {}, &Seconds::value_type::second);
  return fastest->second < (1 - least_gain) * seconds.at(usual) ? fastest->first : usual;
}

std::map<std::string, TaskTimes> measure_variants(const Graph& graph, const Registry& registry, const Gpu& gpu,
                                                  const SessionOptions& options, std::span<const Tensor> inputs) {
  const Trial usual(graph, registry, gpu, options, inputs, {});
  std::map<std::string, TaskTimes> times;
  Variants others;
  for (const Choice& choice : usual.context().plan().encoding.choices) {
    if (choice.variants.size() < 2 || !others.emplace(choice.task, choice.variants).second) continue;
    times[choice.task].usual = choice.variants[choice.taken];
    std::erase(others[choice.task], choice.variants[choice.taken]);
  }

  const std::vector<Tuning> rounds = rounds_for(others);
  SessionOptions quiet = options;
  quiet.progress = {};
  for (std::size_t done = 0; done < rounds.size();) {
    if (options.progress) options.progress("tuning", done, rounds.size());
    std::vector<std::unique_ptr<const Trial>> trials(std::min(trials_at_once(usual, gpu), rounds.size() - done));
    for_each_in_parallel(trials.size(), [&](std::size_t index) {
      trials[index] = std::make_unique<const Trial>(graph, registry, gpu, quiet, inputs, rounds[done + index]);
    });
    for (const auto end = Clock::now() + warming; Clock::now() < end;) std::ignore = usual.time_tasks();
    for (const auto& trial : trials) add_times(usual, *trial, times);
    done += trials.size();
  }
  return times;
}

}  // namespace hekla

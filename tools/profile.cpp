#include <algorithm>
#include <format>
#include <iostream>

#include "tools/phrases.hpp"
#include "tools/prepared_run.hpp"
#include "tools/stopwatch.hpp"

namespace hekla::tools {
namespace {

constexpr std::size_t most_runs = 25;
constexpr double most_milliseconds = 1000;

/// The median for each dispatch.
std::vector<double> dispatch_seconds(const Runner& runner) {
  std::vector<std::vector<double>> runs;
  for (const Stopwatch elapsed; runs.size() < most_runs && elapsed.milliseconds() < most_milliseconds;) {
    runs.push_back(runner.time_dispatches());
  }
  std::vector<double> medians;
  for (std::size_t index = 0; index < runs[0].size(); ++index) {
    std::ranges::sort(runs, {}, [&](const std::vector<double>& run) { return run[index]; });
    medians.push_back(runs[runs.size() / 2][index]);
  }
  return medians;
}

std::string source_names(const Dispatch& dispatch) {
  std::string names;
  for (const Node* const node : dispatch.sources) names.append(" ").append(name_of(*node));
  return names;
}

}  // namespace

void profile(const SessionArguments& arguments, const std::vector<std::string>& shapes) {
  PreparedRun prepared(arguments, shapes);
  prepared.run();
  const std::vector<double> seconds = dispatch_seconds(prepared.runner());
  const Plan& plan = prepared.runner().plan();
  double total = 0;
  std::cout << "level  microseconds  kernel | nodes\n";
  for (std::size_t level = 0; level < plan.levels.size(); ++level) {
    for (const std::size_t index : plan.levels[level]) {
      const Dispatch& dispatch = plan.encoding.dispatches[index];
      std::cout << std::format("{:>5}  {:>12.1f}  {} |{}\n", level, seconds[index] * 1e6, dispatch.label,
                               source_names(dispatch));
      total += seconds[index];
    }
  }
  std::cout << std::format("total  {:>12.1f}  one at a time, on {}\n", total * 1e6, device_phrase(prepared.device()));
}

}  // namespace hekla::tools

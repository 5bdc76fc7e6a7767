#include <algorithm>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/vulkan/statistics.hpp"
#include "runtime/peak_rates.hpp"
#include "tools/phrases.hpp"
#include "tools/prepared_run.hpp"
#include "tools/staged_folder.hpp"
#include "tools/stopwatch.hpp"

namespace hekla::tools {
namespace {

constexpr std::size_t most_runs = 25;
constexpr double most_milliseconds = 1000;

struct Row {
  std::size_t level = 0;
  std::string kernel;
  std::vector<std::string> nodes;
  double microseconds = 0;
  double tflops = 0;
  double gbps = 0;
  double share_of_limit = 0;
  vulkan::PipelineStatistics statistics;
};

/// The median for each dispatch.
std::vector<double> dispatch_seconds(const Context& context) {
  std::vector<std::vector<double>> runs;
  for (const Stopwatch elapsed; runs.size() < most_runs && elapsed.milliseconds() < most_milliseconds;) {
    runs.push_back(context.time_dispatches());
  }
  std::vector<double> medians;
  for (std::size_t index = 0; index < runs[0].size(); ++index) {
    std::ranges::sort(runs, {}, [&](const std::vector<double>& run) { return run[index]; });
    medians.push_back(runs[runs.size() / 2][index]);
  }
  return medians;
}

Row row_of(const Dispatch& dispatch, const vulkan::Pipeline& pipeline, std::size_t level, double seconds,
           const PeakRates& peaks) {
  const auto each_second = [&](double amount) { return seconds > 0 ? amount / seconds : 0; };
  Row row{.level = level,
          .kernel = dispatch.label,
          .microseconds = seconds * 1e6,
          .tflops = each_second(dispatch.arithmetic) / 1e12,
          .gbps = each_second(dispatch.traffic) / 1e9,
          .statistics = statistics_of(pipeline)};
  row.share_of_limit =
      each_second(peaks.least_seconds(dispatch.arithmetic, dispatch.traffic, row.statistics.uses_matrices));
  for (const Node* const node : dispatch.sources) row.nodes.emplace_back(name_of(*node));
  return row;
}

std::vector<Row> measure(const Context& context, const PeakRates& peaks) {
  const std::vector<double> seconds = dispatch_seconds(context);
  const Plan& plan = context.plan();
  std::vector<Row> rows;
  for (std::size_t level = 0; level < plan.levels.size(); ++level) {
    for (const std::size_t index : plan.levels[level]) {
      rows.push_back(
          row_of(plan.encoding.dispatches[index], *context.executable().pipeline(index), level, seconds[index], peaks));
    }
  }
  return rows;
}

std::string rate_text(double rate) { return rate == 0 ? "-" : formatted("{:.{}f}", rate, rate < 10 ? 3 : 1); }

std::string count_text(std::optional<std::uint64_t> count) { return count ? std::to_string(*count) : "-"; }

std::string table_of(const std::vector<Row>& rows, const DeviceInfo& device, const PeakRates& peaks) {
  std::string table = "level  microseconds  TFLOP/s     GB/s  of limit  registers  spills  kernel | nodes\n";
  double total = 0;
  for (const Row& row : rows) {
    table += formatted("{:>5}  {:>12.1f}  {:>7}  {:>7}  {:>7.0f}%  {:>9}  {:>6}  {} |", row.level, row.microseconds,
                       rate_text(row.tflops), rate_text(row.gbps), 100 * row.share_of_limit,
                       count_text(row.statistics.registers), count_text(row.statistics.spills), row.kernel);
    for (const std::string& node : row.nodes) table.append(" ").append(node);
    table += '\n';
    total += row.microseconds;
  }
  table += formatted("limit  {} TFLOP/s on cooperative matrices, {} on scalars, {} GB/s\n",
                     rate_text(peaks.matrix_operations / 1e12), rate_text(peaks.scalar_operations / 1e12),
                     rate_text(peaks.bytes / 1e9));
  return table + formatted("total  {:>12.1f}  one at a time, on {}\n", total, device_phrase(device));
}

nlohmann::ordered_json json_of(const Row& row) {
  using Json = nlohmann::ordered_json;
  const auto count = [](std::optional<std::uint64_t> number) { return number ? Json(*number) : Json(); };
  return {{"level", row.level},
          {"kernel", row.kernel},
          {"nodes", row.nodes},
          {"microseconds", row.microseconds},
          {"tflops", row.tflops},
          {"gbps", row.gbps},
          {"share_of_limit", row.share_of_limit},
          {"registers", count(row.statistics.registers)},
          {"spills", count(row.statistics.spills)},
          {"statistics", row.statistics.reported}};
}

nlohmann::ordered_json report_of(const std::vector<Row>& rows, const DeviceInfo& device, const PeakRates& peaks) {
  nlohmann::ordered_json dispatches = nlohmann::ordered_json::array();
  for (const Row& row : rows) dispatches.push_back(json_of(row));
  const nlohmann::ordered_json limits{{"matrix_tflops", peaks.matrix_operations / 1e12},
                                      {"scalar_tflops", peaks.scalar_operations / 1e12},
                                      {"gbps", peaks.bytes / 1e9}};
  return {{"device", device.name}, {"limits", limits}, {"dispatches", dispatches}};
}

/// In the Trace Event format: the host's phases on one track, and after them the dispatches, end to end, on another.
nlohmann::ordered_json trace_of(const std::vector<Row>& rows, const PreparedRun& prepared) {
  constexpr int host = 1;
  constexpr int device = 2;
  nlohmann::ordered_json events = nlohmann::ordered_json::array();
  events.push_back({{"ph", "M"}, {"name", "process_name"}, {"pid", 1}, {"args", {{"name", prepared.device().name}}}});
  for (const int track : {host, device}) {
    const nlohmann::ordered_json name{{"name", track == host ? "host" : "dispatches"}};
    events.push_back({{"ph", "M"}, {"name", "thread_name"}, {"pid", 1}, {"tid", track}, {"args", name}});
  }
  double start = 0;
  const auto add = [&](int track, std::string_view name, double microseconds, const nlohmann::ordered_json& details) {
    // Viewers round to nanoseconds and drop slices that then overlap. They all hold an eighth of a microsecond exactly.
    const double length = std::round(microseconds * 8) / 8;
    events.push_back(
        {{"ph", "X"}, {"name", name}, {"pid", 1}, {"tid", track}, {"ts", start}, {"dur", length}, {"args", details}});
    start += length;
  };
  for (const auto& [name, seconds] : prepared.phases())
    add(host, name, seconds * 1e6, nlohmann::ordered_json::object());
  for (const Row& row : rows) add(device, row.kernel, row.microseconds, json_of(row));
  return {{"traceEvents", events}};
}

/// A node's name need not be UTF-8.
std::string text_of(const nlohmann::ordered_json& json) {
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n';
}

void write_text(const std::filesystem::path& destination, const std::string& text) {
  StagedFolder folder(destination.parent_path());
  folder.stage(destination.filename(), [&](const std::filesystem::path& path) {
    PendingFile file(path);
    file.write(std::as_bytes(std::span(text)));
    file.commit();
  });
  folder.commit();
}

}  // namespace

void profile(const SessionArguments& arguments, const std::vector<std::string>& shapes,
             const ProfileArguments& options) {
  PreparedRun prepared(arguments, shapes);
  const PeakRates peaks = peak_rates(prepared.gpu());
  prepared.gpu().pipelines->capture_statistics();
  prepared.run();
  const std::vector<Row> rows = measure(prepared.context(), peaks);
  if (!options.trace.empty()) write_text(options.trace, text_of(trace_of(rows, prepared)));
  std::cout << (options.json ? text_of(report_of(rows, prepared.device(), peaks))
                             : table_of(rows, prepared.device(), peaks));
}

}  // namespace hekla::tools

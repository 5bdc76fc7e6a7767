#include "backend/plan/pacing.hpp"

#include <cmath>

namespace hekla {
namespace {

constexpr double launch_seconds = 10e-6;

}  // namespace

void pace(Dispatch& dispatch, const Capabilities& capabilities, double limit) {
  const double seconds =
      dispatch.arithmetic / capabilities.operations_per_second + dispatch.traffic / capabilities.bytes_per_second;
  dispatch.row_seconds = launch_seconds + seconds;
  if (seconds <= limit || dispatch.shader.foreign || dispatch.canvas) return;

  const auto all = std::uint64_t{dispatch.workgroups[0]} * dispatch.workgroups[1];
  const auto fitting = static_cast<std::uint64_t>(static_cast<double>(all) * limit / seconds);
  const std::uint64_t columns = std::clamp<std::uint64_t>(
      fitting, divide_up<std::uint64_t>(all, capabilities.workgroups), capabilities.workgroups);
  const std::uint64_t rows = divide_up(all, columns);
  dispatch.workgroups = {static_cast<std::uint32_t>(columns), static_cast<std::uint32_t>(rows), 1};
  // The row is a last parameter. With vkCmdDispatchBase in its place, NVIDIA's driver gave wrong results.
  dispatch.shader.row_by_row = true;
  dispatch.shader.source = [whole = std::move(dispatch.shader.source)] {
    std::string text = whole();
    return text.insert(text.find('\n') + 1, "#define ROW_BY_ROW\n");
  };
  dispatch.row_seconds = launch_seconds + seconds * static_cast<double>(columns) / static_cast<double>(all);
}

}  // namespace hekla

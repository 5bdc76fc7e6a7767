#pragma once

#include <algorithm>
#include <cmath>

#include "backend/base/arithmetic.hpp"
#include "backend/vulkan/capabilities.hpp"

/// What the estimates of kernels' times share. They count cycles of one core, and were fitted to an H100.
namespace hekla::timing {

constexpr std::int64_t memory_wait = 800;
constexpr std::int64_t workgroup_ending = 1000;
constexpr std::int64_t elements_a_cycle = 48;  ///< That a core fetches.
constexpr std::int64_t scalar_products_a_cycle = 64;
constexpr std::int64_t cooperative_products_a_cycle = 1150;

/// The time of two things that mostly overlap.
inline double overlapped(double a, double b) { return std::cbrt(a * a * a + b * b * b); }

/// Whether a variant with so many workgroups is to be passed over for any that has more.
inline bool idles_cores(std::int64_t workgroups, double arithmetic, const Capabilities& capabilities) {
  constexpr double large_for_a_core = 1 << 24;
  return capabilities.fills_cores && workgroups < std::int64_t{capabilities.compute_units} &&
         arithmetic >= large_for_a_core * capabilities.compute_units;
}

/// The workgroups of a kernel that stays in registers.
struct Workgroups {
  std::int64_t count = 0;
  std::int64_t threads = 0;
  std::int64_t held_words = 0;  ///< The data that all threads of one have in their registers.
  double busy = 0;              ///< How long one occupies its core's units.
  double alone = 0;             ///< How long it takes if no other fills its waits.
};

/// A core runs as many at once as its registers hold.
inline double cycles_of(const Workgroups& workgroups, const Capabilities& capabilities) {
  constexpr std::int64_t for_indices = 40;
  const Registers& offered = capabilities.registers;
  const std::int64_t registers = std::min(workgroups.held_words / workgroups.threads + for_indices, offered.thread);
  const std::int64_t resident = std::max<std::int64_t>(offered.core / (round_up(registers, 8) * workgroups.threads), 1);
  const auto together = [&](std::int64_t count) {
    return count == 0 ? 0 : overlapped(static_cast<double>(count) * workgroups.busy, workgroups.alone);
  };
  const auto each_core = divide_up<std::int64_t>(workgroups.count, capabilities.compute_units);
  const std::int64_t waves = each_core / resident;
  return static_cast<double>(waves) * together(resident) + together(each_core % resident);
}

}  // namespace hekla::timing

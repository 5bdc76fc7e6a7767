#include "backend/vulkan/statistics.hpp"

#include <algorithm>

#include "backend/vulkan/pipeline.hpp"
#include "backend/vulkan/spirv.hpp"

namespace hekla::vulkan {
namespace {

// The names of each driver, the better first where one driver has several.
constexpr std::array register_names{
    "Register Count",      // NVIDIA
    "VGPRs",               // RADV and AMD
    "Max live registers",  // ANV
    "Number of GPRs",      // NVK
    "Registers used",      // Turnip and PanVK
    "GPRs",                // Asahi
};
constexpr std::array spill_names{
    "Spilled VGPRs",     // RADV
    "Spills",            // ANV, Asahi and PanVK
    "Spill Count",       // older ANV
    "Spills to memory",  // NVK
    "STP Count",         // Turnip
};

std::optional<std::uint64_t> first_reported(const DriverStatistics& reported, std::span<const char* const> names) {
  for (const char* const name : names) {
    if (const auto found = reported.find(name); found != reported.end()) {
      return static_cast<std::uint64_t>(found->second);
    }
  }
  return std::nullopt;
}

/// In registers a thread. NVIDIA's driver counts no spills: it puts them in spare shared memory, and then in local
/// memory.
std::optional<std::uint64_t> nvidia_spills(const DriverStatistics& reported, const Interface& interface) {
  if (!reported.contains("Register Count")) return std::nullopt;
  // Only the low word is the size.
  const auto bytes = [&](const char* name) -> std::uint64_t {
    return static_cast<std::uint32_t>(first_reported(reported, {&name, 1}).value_or(0));
  };
  const std::uint64_t threads = std::uint64_t{interface.workgroup[0]} * interface.workgroup[1] * interface.workgroup[2];
  const std::uint64_t shared = bytes("Shared Memory Size");
  const std::uint64_t undeclared = shared - std::min<std::uint64_t>(shared, interface.shared_bytes);
  const std::uint64_t local = std::max(bytes("Local Memory Size"), bytes("Stack Size"));
  return (undeclared / std::max<std::uint64_t>(threads, 1) + local) / sizeof(float);
}

double number_of(const VkPipelineExecutableStatisticKHR& statistic) {
  // NOLINTBEGIN(cppcoreguidelines-pro-type-union-access): Vulkan's own union.
  switch (statistic.format) {
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR: return statistic.value.b32;
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR: return static_cast<double>(statistic.value.i64);
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR: return statistic.value.f64;
    default: return static_cast<double>(statistic.value.u64);
  }
  // NOLINTEND(cppcoreguidelines-pro-type-union-access)
}

DriverStatistics ask_driver(const Pipeline& pipeline) {
  const vk::raii::Device& device = pipeline.modules.at(0)->context->device;
  if (device.getPipelineExecutablePropertiesKHR({.pipeline = pipeline.handle}).empty()) return {};
  DriverStatistics reported;
  for (const auto& statistic : device.getPipelineExecutableStatisticsKHR({.pipeline = pipeline.handle})) {
    reported.emplace(statistic.name.data(), number_of(statistic));
  }
  return reported;
}

}  // namespace

PipelineStatistics interpret_statistics(DriverStatistics reported, const Interface& interface) {
  PipelineStatistics statistics{.registers = first_reported(reported, register_names),
                                .spills = first_reported(reported, spill_names)};
  if (!statistics.spills) statistics.spills = nvidia_spills(reported, interface);
  statistics.uses_matrices =
      std::ranges::count(interface.capabilities, word_of(spv::Capability::CooperativeMatrixKHR)) > 0;
  statistics.reported = std::move(reported);
  return statistics;
}

PipelineStatistics statistics_of(const Pipeline& pipeline) {
  const auto ask = [&] { return pipeline.has_statistics ? ask_driver(pipeline) : DriverStatistics(); };
  return interpret_statistics(attempt("read a pipeline's statistics", ask), pipeline.interface);
}

}  // namespace hekla::vulkan

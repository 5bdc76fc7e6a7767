#pragma once

#include <span>

#include "runtime/device_state.hpp"

namespace hekla {

/// The most elements of a cooperative matrix that a lane may hold.
constexpr std::size_t most_lane_elements = 16;

/// The layouts that a report of shaders/fragment_probe.comp shows. Nothing unless they are linear and its product is
/// right.
std::optional<FragmentLayouts> read_fragment_report(std::span<const std::byte> report, const MatrixShape& shape,
                                                    std::uint32_t lanes);

/// Asks the device for the layouts of its matrices of halves. The answer is kept in the cache, for each driver.
std::optional<FragmentLayouts> probe_fragments(const Gpu& gpu);

}  // namespace hekla

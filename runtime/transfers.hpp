#pragma once

#include "backend/plan/plan.hpp"
#include "backend/vulkan/buffer.hpp"

namespace hekla {

/// A tensor's place in memory that the host can reach.
struct Transfer {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  /// Kernels use this very place. Otherwise the device copies between it and the arena.
  bool direct = false;

  [[nodiscard]] vulkan::Range within(const vulkan::Range& area) const { return area.part(offset, size); }
};

/// Tensors side by side in one buffer.
struct Area {
  std::map<TensorId, Transfer> tensors;
  std::uint64_t bytes = 0;
};

/// How a plan's inputs and results cross between the host and the device. A copy command and its barrier cost more
/// than a small tensor's whole journey, so those go without.
struct Transfers {
  Area nearby;   ///< Small inputs, which the host writes straight into the device's memory.
  Area staged;   ///< Large inputs.
  Area results;  ///< Outputs, observed values and error flags.
};

/// The host writes `sent` before a run, and reads `fetched` after it. `guard_bytes` are left unused after each.
Transfers plan_transfers(const Program& program, const Plan& plan, std::span<const Value> sent,
                         std::span<const TensorId> fetched, std::uint64_t guard_bytes);

}  // namespace hekla

#pragma once

#include "runtime/workspace.hpp"

namespace hekla {

/// Finds kernels that read what nobody wrote, or write outside their tensors. For validated runs only.
class Guards {
 public:
  /// The room that a plan should leave between tensors.
  static constexpr std::uint64_t bytes = 256;

  /// Fills the arena, the images and the results with bytes that are NaN as any float.
  Guards(const vulkan::Device& device, const Plan& plan, const Places& places, const Area& area);

  /// Throws if the run has changed a byte that belongs to no tensor.
  void check() const;

 private:
  struct Mirrored {
    vulkan::Range buffer;
    vulkan::Range mirror;
  };

  const vulkan::Device& device_;
  const Plan& plan_;
  std::vector<Mirrored> arena_;
  const Area& area_;
  std::span<std::byte> results_;
};

}  // namespace hekla

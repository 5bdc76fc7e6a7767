#pragma once

#include "backend/execution/encoder.hpp"
#include "ops/product/tiles.hpp"

namespace hekla {

/// A tile of shaders/product_workgroup.comp, the tier of VK_NV_cooperative_matrix2.
struct WorkgroupTile {
  Extent size;
  std::int64_t threads = 0;
  std::int64_t unrolled = 1;  ///< Steps of K.

  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::int64_t workgroups(const ProductSize& product) const;
  /// Whether the product has no partial tile or step.
  [[nodiscard]] bool divides(const ProductSize& product) const;
  /// Whether it is the usual choice. An epilogue takes this tier about as long as a K of a thousand.
  [[nodiscard]] bool suits(const Operation& operation, const ProductSize& product,
                           const Capabilities& capabilities) const;
  void define(Kernel& kernel, const Operation& operation, const ProductSize& product, bool groups_inside) const;
};

/// The likeliest first. None unless the device has the tier and the operands lie as it needs.
std::vector<WorkgroupTile> workgroup_tiles(const Encoder& encoder, const Operation& operation, const ProductSize& size,
                                           bool groups_inside);

}  // namespace hekla

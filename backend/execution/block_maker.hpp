#pragma once

#include "backend/execution/host_primitive.hpp"
#include "backend/execution/weight_format.hpp"

namespace hekla {

/// A primitive that packs a weight on the host, each block by itself. So a large weight can reach the device piece by
/// piece, and never exists whole on the host.
class BlockMaker : public HostPrimitive {
 public:
  explicit BlockMaker(const WeightFormat& format) : format_(format) {}

  [[nodiscard]] const WeightFormat& format() const { return format_; }

  /// Fills `bytes`, which are whole blocks of the result from its byte `start` on.
  void make(std::span<const Tensor> inputs, std::uint64_t start, std::span<std::byte> bytes) const;

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const final;

 private:
  /// `to` has the block's bytes, as zeros.
  virtual void make_block(std::span<const Tensor> inputs, std::int64_t block, std::byte* to) const = 0;

  WeightFormat format_;
};

}  // namespace hekla

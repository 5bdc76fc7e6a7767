#pragma once

#include <algorithm>

#include "backend/base/arithmetic.hpp"
#include "backend/execution/expression.hpp"
#include "backend/vulkan/capabilities.hpp"

namespace hekla {

/// How the device holds one of a program's tensors.
struct DeviceTensor {
  DataType storage = DataType::float32;
  std::int64_t count = 0;
  /// Its elements may be rounded to fp16, even where `storage` is wider.
  bool half = false;
  /// Finite elements are held within the range of fp16 as they are read.
  bool saturate = false;
  /// If set, the tensor takes no memory: kernels work its elements out from this as they read them.
  std::shared_ptr<const Expression> decoding;

  [[nodiscard]] std::uint64_t bytes() const { return count * size_of(storage); }
  /// Kernels read whole words of up to 16 bytes, and nothing empty can be bound.
  [[nodiscard]] std::uint64_t padded_bytes() const { return round_up(std::max<std::uint64_t>(bytes(), 1), 16); }
};

/// A tensor larger than one binding is bound as several pages of this size.
inline std::uint64_t page_bytes(const Capabilities& capabilities) {
  return capabilities.storage_range / binding_alignment * binding_alignment;
}

}  // namespace hekla

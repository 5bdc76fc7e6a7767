#pragma once

#include <algorithm>

#include "backend/base/arithmetic.hpp"
#include "backend/execution/expression.hpp"
#include "backend/execution/weight_format.hpp"
#include "backend/vulkan/capabilities.hpp"

namespace hekla {

/// A tensor's elements, in the order of memory, as planes of pixels with their channels innermost.
struct Geometry {
  std::int64_t rank = 0;
  std::int64_t channels = 1;
  std::int64_t row = 1;    ///< Pixels.
  std::int64_t plane = 1;  ///< Pixels.

  [[nodiscard]] std::int64_t groups() const { return divide_up(channels, 4); }
};

/// A tensor as NC4HW4: a texel holds a group of four channels, and each group has a plane. The planes follow each
/// other, and that line of texels is folded into the image's rows.
struct ImageForm {
  Geometry geometry;
  std::int64_t width = 0;
  std::int64_t height = 0;
};

/// How the device holds one of a program's tensors.
struct DeviceTensor {
  DataType storage = DataType::float32;
  std::int64_t count = 0;  ///< With open sizes, the most that it can have.
  /// Its elements may be rounded to fp16, even where `storage` is wider.
  bool half = false;
  /// Finite elements are held within the range of fp16 as they are read.
  bool saturate = false;
  /// If set, it is held in blocks, which kernels decode as they read them. `storage` then takes no part.
  std::shared_ptr<const WeightFormat> format;
  /// If set, it is in an image and not in a buffer.
  std::optional<ImageForm> image;
  /// While it is set, kernels use this buffer in place of the image, because they cannot store whole texels.
  std::optional<TensorId> staging;
  /// If set, the kernels that store it find its range there, where they can: see backend/plan/ranges.hpp.
  std::optional<TensorId> range;

  /// The bytes that hold the first so many elements.
  [[nodiscard]] std::uint64_t bytes_up_to(std::int64_t end) const {
    return format ? divide_up(end, format->block_size) * format->block_bytes : size_of(storage, end);
  }
  /// The first byte that reading an element may need.
  [[nodiscard]] std::uint64_t start_of(std::int64_t index) const {
    return format ? index / format->block_size * format->block_bytes : index * bits_of(storage) / 8;
  }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_up_to(count); }
  /// Kernels read whole words of up to 16 bytes, and nothing empty can be bound.
  [[nodiscard]] std::uint64_t padded_bytes() const {
    return image ? 4 * image->width * image->height * size_of(storage)
                 : round_up(std::max<std::uint64_t>(bytes(), 1), 16);
  }
};

/// A tensor larger than one binding is bound as several pages of this size.
inline std::uint64_t page_bytes(const Capabilities& capabilities) {
  return capabilities.storage_range / binding_alignment * binding_alignment;
}

/// The bytes of a tensor that are bound for a view of it.
struct BoundWindow {
  std::uint64_t start = 0;
  std::uint64_t bytes = 0;
};

/// All of a tensor that fits one binding, and of a larger one what the view reaches.
inline BoundWindow window_of(const Value& x, const DeviceTensor& tensor, const Capabilities& capabilities) {
  if (tensor.image) return {};
  if (tensor.padded_bytes() <= page_bytes(capabilities) || x.count() == 0) {
    return {.bytes = std::min(tensor.padded_bytes(), page_bytes(capabilities))};
  }
  const auto [first, last] = reach_of(x);
  const std::uint64_t start = tensor.start_of(first) / binding_alignment * binding_alignment;
  return {.start = start, .bytes = tensor.bytes_up_to(last + 1) - start};
}

}  // namespace hekla

#pragma once

#include "ops/builder.hpp"

// Between a model's tensors and the texels of a host's images, which are seen as [height, width, channels].
namespace hekla {

struct TexelFormat {
  DataType type = DataType::uint8;  ///< For a model that takes or gives floats, bytes are fractions from 0 to 1.
  std::int64_t channels = 4;
  bool blue_first = false;
};

/// As the input is declared: with or without a batch, with the first few channels, and with those first unless only
/// its last axis can be them.
Value from_texels(Builder& b, const Value& texels, const TexelFormat& format, const TensorInfo& input);

/// Takes any of those forms. One channel is grey, and a missing alpha is opaque.
Value to_texels(Builder& b, const Value& y, const TexelFormat& format, std::int64_t height, std::int64_t width);

}  // namespace hekla

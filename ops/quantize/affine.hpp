#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// Constants whose elements correspond in row-major order, and stand for (code - zero point) * scale. Scales and zero
/// points repeat by strides of zero.
struct AffineWeight {
  Value codes;
  std::optional<Value> scales;
  std::optional<Value> zero_points;
  /// The codes are declared signed, and stored with half of their range added.
  bool excess = false;
  /// The codes are declared as bytes, of which each holds four. It then needs scales.
  bool two_bits = false;
  /// For codes that are no numbers by themselves. It then needs scales and has no zero points, as with minifloats.
  const BlockDecoder* decoder = nullptr;
};

/// For bitsandbytes' FP4 and NF4, declared as uint4. The first of two codes lies in the high half of their byte.
const BlockDecoder& bnb4_decoder(bool normal_float);

/// The format in which `pack_affine` holds such codes and scales, with no zero points.
WeightFormat symmetric_format(DataType codes, DataType scales, std::int64_t group_size);

/// Packs a weight into blocks, in row-major order, and gives its elements as `type` with the given shape. Nothing if
/// too few neighbours share a scale for that to save memory.
std::optional<Value> pack_affine(Builder& b, const AffineWeight& weight, DataType type, const Shape& shape);

/// If `x` shows all of a weight that `pack_affine` made: the same, packed in the row-major order of `x` instead. Only
/// the packing that kernels come to read is ever carried out.
std::optional<Value> repack_affine(Builder& b, const Value& x);

}  // namespace hekla

#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// A quantized matrix as ONNX Runtime holds it: bytes with the first code in their lowest bits, row after row.
struct PackedRows {
  std::int64_t bits = 4;
  std::int64_t rows = 0;
  std::int64_t blocks = 0;  ///< In a row.
  std::int64_t block_size = 0;
  Value bytes;
  Value scales;  ///< One for each block.
  /// Floats, or bytes that are packed like the codes, with each row filled up. By default the middle of the range.
  std::optional<Value> zero_points;
};

/// Throws unless the bytes are as many as the sizes say.
void check_packed_bytes(const PackedRows& packed);

/// The matrix [row, column] as `type`. A weight stays quantized on the device. `block_of_column`, if given, takes the
/// place of `column / block_size`.
Value dequantize_rows(Builder& b, const PackedRows& packed, DataType type,
                      const std::optional<Value>& block_of_column = {});

/// A weight from bitsandbytes, whose blocks run on from row to row. It stays quantized on the device.
Value dequantize_bnb4(Builder& b, const Value& bytes, const Value& scales, const Shape& shape, std::int64_t block_size,
                      bool normal_float, DataType type);

/// An attribute that must be 2, 4 or 8, and is 4 by default.
std::int64_t bits_attribute(const Call& call, std::string_view name);

}  // namespace hekla

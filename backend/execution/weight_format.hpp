#pragma once

#include <span>
#include <string>
#include <string_view>

#include "backend/graph/types.hpp"

namespace hekla {

struct WeightFormat;

/// How a format's elements become halves for cooperative matrices, in spans: see shaders/load_spans.glsl.
struct SpanDecoder {
  static constexpr std::int64_t span = 64;

  std::string_view shader;
  std::int64_t words = 0;  ///< The registers that hold a span.
  /// A row of weights is a multiple of so many elements, which its spans share out among them.
  std::int64_t alignment = span;
};

/// The code that a family of formats shares.
struct BlockDecoder {
  /// The file of `shaders/` with the function that decodes a block on the device: see shaders/load_blocks.glsl.
  std::string_view shader;
  /// Its twin for the reference, which decodes one whole block.
  void (*decode)(const WeightFormat& format, std::span<const std::byte> block, std::span<float> elements);
  /// Null for a format that has no spans.
  const SpanDecoder* (*spans)(const WeightFormat& format) = nullptr;
};

/// How a quantized weight is held: its elements, in the order of memory, are cut into blocks, each of which has all
/// that decoding it takes. So a weight is one buffer, any view of it can be read, and weights are joined by joining
/// bytes.
struct WeightFormat {
  /// An array within a block.
  struct Field {
    DataType type = DataType::uint8;
    std::int64_t start = 0;  ///< In bytes.
    bool operator==(const Field&) const = default;
  };

  const BlockDecoder* decoder = nullptr;
  std::int64_t block_size = 0;  ///< In elements.
  std::int64_t block_bytes = 0;
  /// How many neighbouring elements share a scale and a zero point. It divides the block's size.
  std::int64_t group_size = 0;
  Field codes;
  std::optional<Field> scales;
  std::optional<Field> zero_points;

  bool operator==(const WeightFormat&) const = default;
  [[nodiscard]] const SpanDecoder* spans() const { return decoder->spans != nullptr ? decoder->spans(*this) : nullptr; }
  /// Differs wherever the formats do.
  [[nodiscard]] std::string describe() const;
};

}  // namespace hekla

#pragma once

#include <string>
#include <variant>
#include <vector>

#include "backend/execution/weight_format.hpp"

namespace hekla {

/// What all of a kernel's named parts have: a function of some coordinates that gives or takes `lanes` elements.
struct PartSignature {
  std::string name;
  DataType type = DataType::float32;
  std::size_t coordinates = 0;
  std::int64_t lanes = 1;
};

/// A use of shaders/load.glsl or shaders/store.glsl.
struct AccessPart {
  PartSignature signature;
  std::string index;
  bool written = false;
  std::size_t binding = 0;
  std::size_t pages = 1;
  std::uint64_t page_units = 0;
  std::int64_t unit_bits = 0;
  DataType storage = DataType::float32;
  bool saturate = false;
  bool vectorized = false;
  bool uniform = false;
};

/// A use of shaders/load_image.glsl or shaders/store_image.glsl.
struct ImagePart {
  PartSignature signature;
  std::string index;
  bool written = false;
  std::size_t binding = 0;
  bool halves = false;
  bool whole_texels = false;
  bool contiguous = false;  ///< Its lanes are whole texels that follow each other in the tensor.
  std::string sizes;
};

/// A use of shaders/expression.glsl.
struct ExpressionPart {
  PartSignature signature;
  DataType result = DataType::float32;
  std::size_t operands = 0;
  std::string function;
};

/// A use of shaders/load_blocks.glsl or shaders/load_spans.glsl, with the decoder of a format.
struct BlocksPart {
  PartSignature signature;
  std::string index;
  std::shared_ptr<const WeightFormat> format;
  std::int64_t run = 1;  ///< How many of its lanes are decoded at once.
  bool in_spans = false;
};

using ShaderPart = std::variant<AccessPart, ImagePart, ExpressionPart, BlocksPart>;

/// A short text that differs wherever the parts' GLSL would.
std::string key_of(const std::vector<ShaderPart>& parts);

std::string glsl_of(const std::vector<ShaderPart>& parts);

}  // namespace hekla

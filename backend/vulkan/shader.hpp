#pragma once

#include <functional>
#include <limits>
#include <memory>

#include "backend/vulkan/interface.hpp"

namespace hekla::vulkan {

/// The set whose binding 0 takes push constants that are past the limit. Every device has it.
constexpr std::uint32_t parameter_set = 3;

/// What makes a shader the vertex shader of a graphics pipeline. That draws a list of triangles, both faces, into one
/// image of four 32-bit floats, where their depth is less than or equal to that of what is there.
struct Drawing {
  std::string fragment_name;
  std::string fragment_source;
  /// How many floats each of a vertex's attributes has, from 1 to 4. Each has a buffer of its own.
  std::vector<std::uint32_t> attributes;
  /// Whether a fragment is laid over what is there by its alpha.
  bool blend = false;
};

/// The size of a drawing, in a corner of its image, and what is there where no triangle is.
struct Canvas {
  std::uint32_t vertices = 0;
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  std::array<float, 4> background{};
};

/// All that a pipeline is made from. Its layout comes from reflection.
struct Shader {
  std::string name;
  std::string key;  ///< Equal keys mean equal sources. A source is long, and is only made for a new module.
  std::function<std::string()> source;  ///< GLSL, or the bytes of SPIR-V.
  std::string entry = "main";
  Constants constants;  ///< In a drawing, they are the fragment shader's.
  /// More push constants than this travel in a uniform buffer.
  std::uint32_t push_constant_bytes = std::numeric_limits<std::uint32_t>::max();
  bool full_subgroups = false;  ///< Every subgroup must have `Capabilities::subgroup_size` invocations.
  bool row_by_row = false;      ///< Its rows of workgroups are dispatched one at a time.
  /// It is a user's: it is always validated, and kept within its buffers if possible.
  bool foreign = false;
  std::shared_ptr<const Drawing> drawing;
};

}  // namespace hekla::vulkan

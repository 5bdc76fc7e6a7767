#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "hekla/device.hpp"
#include "hekla/tensor.hpp"

namespace hekla {

/// A user's compute shader.
struct Shader {
  /// Reads a file of GLSL or SPIR-V, whichever it holds.
  HEKLA_API static Shader load(const std::filesystem::path& path);

  std::string name;  ///< For messages.
  std::string code;  ///< GLSL, or the bytes of SPIR-V.
  std::string entry = "main";
  /// Specialization constants by ID. Each takes the type that the shader declares; a boolean is 0 or 1.
  std::map<std::uint32_t, double> constants;
};

/// Tensors by descriptor set and binding.
using Bindings = std::map<std::pair<std::uint32_t, std::uint32_t>, Tensor>;

enum class Filter : std::uint8_t { nearest, linear };

struct KernelCall {
  std::array<std::uint32_t, 3> groups{1, 1, 1};
  /// A buffer takes a tensor's bytes as they are. An image takes [height, width] or [height, width, 1, 2 or 4], whose
  /// type gives the format; where the shader reads floats, integers of 8 and 16 bits are normalized.
  Bindings bindings;
  Tensor push;  ///< The bytes of the push constants.
  /// For all samplers, which take coordinates from 0 to 1 and clamp them.
  Filter filter = Filter::nearest;
};

struct KernelResult {
  /// Each binding that the shader may write, in the shape and type that it came in.
  Bindings written;
  /// Of the dispatch alone: from timestamps, where the device has them, and on the host.
  std::optional<double> device_seconds;
  double submit_seconds = 0;
  double wait_seconds = 0;
};

/// Validates a shader, and runs it once on copies of the tensors in device memory. Throws, naming it, for a binding
/// that is missing or too small and for a feature that the device lacks.
HEKLA_API KernelResult run_kernel(const Device& device, const Shader& shader, const KernelCall& call);

}  // namespace hekla

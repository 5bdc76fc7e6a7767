#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace hekla::vulkan {

/// The oldest Vulkan that is to run a shader.
enum class Target : std::uint8_t { vulkan11, vulkan13 };

/// Compiles a GLSL compute shader to SPIR-V. Throws the compiler's messages, with file and line.
std::vector<std::uint32_t> compile_shader(const std::string& source, Target target);

/// Throws what SPIRV-Tools finds wrong with a module.
void validate_shader(std::span<const std::uint32_t> spirv, Target target);

/// Changes whenever the compiler's output may.
std::string compiler_version();

}  // namespace hekla::vulkan

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace hekla::vulkan {

/// The oldest Vulkan that is to run a shader.
enum class Target : std::uint8_t { vulkan11, vulkan13 };

enum class Stage : std::uint8_t { compute, vertex, fragment };

bool is_spirv(std::string_view code);

/// The SPIR-V of GLSL, or of the bytes of a module. Throws the compiler's messages, with `name` and the line.
std::vector<std::uint32_t> compile_shader(const std::string& code, Target target, const std::string& name = "shader",
                                          Stage stage = Stage::compute);

/// How closely the members of a block may lie.
enum class Packing : std::uint8_t { basic, standard_uniforms, scalar };

/// Throws what SPIRV-Tools finds wrong with a module.
void validate_shader(std::span<const std::uint32_t> spirv, Target target, Packing packing = Packing::basic);

/// Changes whenever the compiler's output may.
std::string compiler_version();

}  // namespace hekla::vulkan

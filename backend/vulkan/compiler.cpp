#include "backend/vulkan/compiler.hpp"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <spirv-tools/libspirv.hpp>

#include "backend/base/fail.hpp"

namespace hekla::vulkan {

std::vector<std::uint32_t> compile_shader(const std::string& source, Target target) {
  // Never finalized: the host may use glslang too, and may compile until it exits.
  static const bool ready = glslang::InitializeProcess();
  if (!ready) fail("cannot start the shader compiler");

  const bool modern = target == Target::vulkan13;
  const char* const text = source.c_str();
  glslang::TShader shader(EShLangCompute);
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, modern ? glslang::EShTargetVulkan_1_3 : glslang::EShTargetVulkan_1_1);
  shader.setEnvTarget(glslang::EShTargetSpv, modern ? glslang::EShTargetSpv_1_6 : glslang::EShTargetSpv_1_3);
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  if (!shader.parse(GetDefaultResources(), 460, false, rules)) fail("cannot compile a shader: {}", shader.getInfoLog());

  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules)) fail("cannot link a shader: {}", program.getInfoLog());
  std::vector<std::uint32_t> spirv;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), spirv);
  return spirv;
}

void validate_shader(std::span<const std::uint32_t> spirv, Target target) {
  spvtools::SpirvTools tools(target == Target::vulkan13 ? SPV_ENV_VULKAN_1_3 : SPV_ENV_VULKAN_1_1);
  std::string messages;
  tools.SetMessageConsumer([&](spv_message_level_t /*level*/, const char* /*source*/,
                               const spv_position_t& /*position*/, const char* message) { messages += message; });
  if (!tools.Validate(spirv.data(), spirv.size())) fail("a shader is not valid SPIR-V: {}", messages);
}

std::string compiler_version() {
  const glslang::Version version = glslang::GetVersion();
  return std::format("glslang {}.{}.{}", version.major, version.minor, version.patch);
}

}  // namespace hekla::vulkan

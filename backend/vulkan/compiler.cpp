#include "backend/vulkan/compiler.hpp"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <array>
#include <cstring>
#include <spirv-tools/libspirv.hpp>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"

namespace hekla::vulkan {

bool is_spirv(std::string_view code) { return code.starts_with("\x03\x02\x23\x07"); }

std::vector<std::uint32_t> compile_shader(const std::string& code, Target target, const std::string& name,
                                          Stage stage) {
  std::vector<std::uint32_t> spirv;
  if (is_spirv(code)) {
    if (code.size() % sizeof spirv[0] != 0) fail("it is not valid SPIR-V: it ends within a word");
    spirv.resize(code.size() / sizeof spirv[0]);
    std::memcpy(spirv.data(), code.data(), code.size());
    return spirv;
  }
  if (code.find('\0') != std::string::npos) fail("it is neither SPIR-V nor GLSL in UTF-8");

  // Never finalized: the host may use glslang too, and may compile until it exits.
  static const bool ready = glslang::InitializeProcess();
  if (!ready) fail("cannot start the shader compiler");

  const bool modern = target == Target::vulkan13;
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const char* const text = code.c_str() + (code.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  const char* const file = name.c_str();
  const EShLanguage language =
      std::array{EShLangCompute, EShLangVertex, EShLangFragment}.at(static_cast<std::size_t>(stage));
  glslang::TShader shader(language);
  shader.setStringsWithLengthsAndNames(&text, nullptr, &file, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, language, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, modern ? glslang::EShTargetVulkan_1_3 : glslang::EShTargetVulkan_1_1);
  shader.setEnvTarget(glslang::EShTargetSpv, modern ? glslang::EShTargetSpv_1_6 : glslang::EShTargetSpv_1_3);
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  const auto messages = [](std::string_view log) { return log.substr(0, log.find_last_not_of(" \n") + 1); };
  if (!shader.parse(GetDefaultResources(), 460, false, rules))
    fail("it does not compile:\n{}", messages(shader.getInfoLog()));

  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules)) fail("it does not link:\n{}", messages(program.getInfoLog()));
  glslang::GlslangToSpv(*program.getIntermediate(language), spirv);
  return spirv;
}

void validate_shader(std::span<const std::uint32_t> spirv, Target target, Packing packing) {
  spvtools::SpirvTools tools(target == Target::vulkan13 ? SPV_ENV_VULKAN_1_3 : SPV_ENV_VULKAN_1_1);
  std::string messages;
  tools.SetMessageConsumer([&](spv_message_level_t /*level*/, const char* /*source*/,
                               const spv_position_t& /*position*/, const char* message) { messages += message; });
  spvtools::ValidatorOptions options;
  options.SetUniformBufferStandardLayout(packing >= Packing::standard_uniforms);
  options.SetScalarBlockLayout(packing == Packing::scalar);
  if (!tools.Validate(spirv.data(), spirv.size(), options)) fail("it is not valid SPIR-V: {}", messages);
}

std::string compiler_version() {
  const glslang::Version version = glslang::GetVersion();
  return formatted("glslang {}.{}.{}", version.major, version.minor, version.patch);
}

}  // namespace hekla::vulkan

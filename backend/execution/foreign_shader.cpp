#include "backend/execution/foreign_shader.hpp"

#include "backend/base/files.hpp"

namespace hekla {

Shader Shader::load(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  return {.name = utf8(path), .code = {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()}};
}

vulkan::Shader foreign_shader(const Shader& shader) {
  return {.name = shader.name.empty() ? "shader" : shader.name,
          .key = shader.code,
          .source = [code = shader.code] { return code; },
          .entry = shader.entry,
          .constants = shader.constants,
          .foreign = true};
}

}  // namespace hekla

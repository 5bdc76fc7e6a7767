#pragma once

#include "backend/vulkan/shader.hpp"
#include "hekla/shader.hpp"

namespace hekla {

/// A user's shader, as pipelines are made from it.
vulkan::Shader foreign_shader(const Shader& shader);

}  // namespace hekla

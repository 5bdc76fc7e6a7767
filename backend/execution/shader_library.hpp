#pragma once

#include <string>
#include <string_view>

namespace hekla {

/// A file of `shaders/`. One without a `#version` of its own has its includes in place, and `#line` marks for the
/// compiler's messages.
const std::string& shader_text(std::string_view name);

}  // namespace hekla

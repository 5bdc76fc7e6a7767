#pragma once

#include <string>
#include <string_view>

namespace hekla {

/// A file of `shaders/`. Unless it is a whole shader, with its includes in place and with `#line` marks for the
/// compiler's messages.
const std::string& shader_text(std::string_view name);

}  // namespace hekla

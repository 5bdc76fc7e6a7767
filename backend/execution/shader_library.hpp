#pragma once

#include <string>
#include <string_view>

namespace hekla {

/// A file of `shaders/`, with its includes in place and with `#line` marks for the compiler's messages.
const std::string& shader_text(std::string_view name);

}  // namespace hekla

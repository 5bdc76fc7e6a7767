#pragma once

#include <format>

#include "hekla/error.hpp"

namespace hekla {

[[noreturn]] void throw_error(std::string_view format, std::format_args arguments);

/// Throws an `Error` with a formatted message.
template <class... Arguments>
[[noreturn]] void fail(std::format_string<const Arguments&...> format, const Arguments&... arguments) {
  throw_error(format.get(), std::make_format_args(arguments...));
}

}  // namespace hekla

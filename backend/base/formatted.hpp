#pragma once

#include <format>
#include <string>

namespace hekla {

std::string format_arguments(std::string_view format, std::format_args arguments);

/// `std::format`, compiled once. Each source that calls the standard one takes three seconds longer to build.
template <class... Arguments>
std::string formatted(std::format_string<const Arguments&...> format, const Arguments&... arguments) {
  return format_arguments(format.get(), std::make_format_args(arguments...));
}

}  // namespace hekla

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

/// Throws `error` again, with `subject` before its message.
[[noreturn]] void fail_in(std::string_view subject, const Error& error);

/// Runs `work`, and puts `subject` before the message of an `Error` that it throws.
template <class Work>
decltype(auto) in_context(std::string_view subject, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail_in(subject, error);
  }
}

}  // namespace hekla

#include "backend/base/fail.hpp"

#include "backend/base/formatted.hpp"

namespace hekla {

void throw_error(std::string_view format, std::format_args arguments) {
  throw Error(format_arguments(format, arguments));
}

void fail_in(std::string_view subject, const Error& error) {
  throw Error(formatted("{}: {}", subject, error.what()), error.cause());
}

}  // namespace hekla

#include "backend/base/fail.hpp"

namespace hekla {

void throw_error(std::string_view format, std::format_args arguments) { throw Error(std::vformat(format, arguments)); }

void fail_in(std::string_view subject, const Error& error) {
  throw Error(std::format("{}: {}", subject, error.what()), error.cause());
}

}  // namespace hekla

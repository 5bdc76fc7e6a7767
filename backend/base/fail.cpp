#include "backend/base/fail.hpp"

namespace hekla {

void throw_error(std::string_view format, std::format_args arguments) { throw Error(std::vformat(format, arguments)); }

}  // namespace hekla

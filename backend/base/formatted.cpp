#include "backend/base/formatted.hpp"

namespace hekla {

std::string format_arguments(std::string_view format, std::format_args arguments) {
  return std::vformat(format, arguments);
}

}  // namespace hekla

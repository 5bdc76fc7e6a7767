#include <string>

#include "hosts/c/boundary.hpp"

namespace {

std::string& last_error() {
  thread_local std::string message;
  return message;
}

}  // namespace

const char* hekla_last_error() { return last_error().c_str(); }

hekla_status hekla_fail(hekla_status status, const char* message) {
  try {
    last_error() = message == nullptr ? "" : message;
  } catch (const std::bad_alloc&) {
    last_error().clear();
  }
  return status;
}

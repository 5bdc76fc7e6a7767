#pragma once

#include <cstdint>
#include <new>
#include <span>

#include "hekla/error.hpp"

namespace hekla::fuzz {

/// A refusal is a right answer. Any other exception is a finding.
template <class Work>
int trial(const std::uint8_t* data, std::size_t size, const Work& work) {
  try {
    work(std::as_bytes(std::span(data, size)));
  } catch (const Error&) {
    return 0;
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return 0;
}

}  // namespace hekla::fuzz

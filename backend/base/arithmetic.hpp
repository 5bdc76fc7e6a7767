#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace hekla {

/// For a dividend that is not negative.
template <std::integral T>
constexpr T divide_up(T dividend, std::type_identity_t<T> divisor) {
  return (dividend + divisor - 1) / divisor;
}

template <std::integral T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return divide_up(value, multiple) * multiple;
}

/// The least that is no less than `value`, which is not negative.
constexpr std::int64_t next_power_of_two(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

}  // namespace hekla

#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <concepts>
#include <cstdint>
#include <vector>

namespace hekla {

/// A vector that holds up to `Room` elements in itself: a plan makes tens of thousands of short lists. It converts from
/// and to the public API's `std::vector`, and from a list of another type of element.
template <class T, std::size_t Room>
class SmallVector : public boost::container::small_vector<T, Room> {
 public:
  using boost::container::small_vector<T, Room>::small_vector;
  SmallVector() = default;
  template <std::convertible_to<T> Other, std::size_t OtherRoom>
  SmallVector(const SmallVector<Other, OtherRoom>& values) : SmallVector(values.begin(), values.end()) {}
  template <std::convertible_to<T> Other>
  SmallVector(const std::vector<Other>& values) : SmallVector(values.begin(), values.end()) {}
  operator std::vector<std::int64_t>() const
    requires std::convertible_to<T, std::int64_t>
  {
    return {this->begin(), this->end()};
  }

  /// A template, so that no other list is converted to be compared this way.
  template <std::same_as<std::vector<T>> Plain>
  friend bool operator==(const SmallVector& a, const Plain& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
};

}  // namespace hekla

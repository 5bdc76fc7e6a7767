#include "runtime/open_sizes.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

constexpr std::int64_t least_open = 2;
constexpr std::int64_t least_capacity = 256;

/// Memory and tiles are chosen for the end of a range. So ranges are long while a large GPU has idle cores, shortest
/// where it runs out of them, and half an octave from there on. A batch runs out of them at once.
Bounds input_range(std::int64_t size, bool is_batch) {
  constexpr auto batch_ends = std::to_array<std::int64_t>({least_open - 1, 8, 16, 32, 64, 128, 160, 192, 256});
  constexpr auto length_ends = std::to_array<std::int64_t>({least_open - 1, 32, 48, 64, 128, 160, 192, 256, 320, 384});
  const std::span ends = is_batch ? std::span<const std::int64_t>(batch_ends) : length_ends;
  if (size <= ends.back()) {
    const auto end = std::ranges::lower_bound(ends, size);
    return {*std::prev(end) + 1, *end};
  }
  const std::int64_t end = next_power_of_two(size);
  const std::int64_t middle = end / 4 * 3;
  return size <= middle ? Bounds{end / 2 + 1, middle} : Bounds{middle + 1, end};
}

/// The lengths that a cache may reach within one capacity.
Bounds capacity_range(std::int64_t length) {
  const std::int64_t capacity = cache_capacity(length);
  return {capacity == least_capacity ? least_open : capacity / 2 + 1, capacity};
}

}  // namespace

std::int64_t cache_capacity(std::int64_t length) { return std::max(next_power_of_two(length), least_capacity); }

std::vector<Shape> ShapeHistory::note(std::span<const Shape> shapes) {
  if (shapes_.empty()) shapes_.assign(shapes.begin(), shapes.end());
  for (std::size_t input = 0; input < shapes.size(); ++input) {
    Shape& known = shapes_[input];
    if (known.size() != shapes[input].size()) known = shapes[input];
    for (std::size_t axis = 0; axis < known.size(); ++axis) {
      if (known[axis] != shapes[input][axis]) known[axis] = open_size;
    }
  }
  return shapes_;
}

std::vector<Shape> declared_open(const Graph& graph, std::span<const Shape> shapes) {
  std::vector<Shape> pattern(shapes.begin(), shapes.end());
  for (std::size_t input = 0; input < pattern.size(); ++input) {
    const auto& declared = graph.inputs[input].shape;
    for (std::size_t axis = 0; axis < pattern[input].size(); ++axis) {
      if (!declared || (*declared)[axis].size < 0) pattern[input][axis] = open_size;
    }
  }
  return pattern;
}

std::vector<Sizes> open_sizes(const Graph& graph, std::span<const Shape> shapes, std::span<const GrowthAxis> caches,
                              std::vector<Shape>& pattern, Symbols& symbols) {
  std::optional<std::int64_t> shortest_cache;
  for (std::size_t input = 0; input < shapes.size(); ++input) {
    if (!caches[input]) continue;
    const std::int64_t length = shapes[input][*caches[input]];
    if (length > 0) shortest_cache = std::min(length, shortest_cache.value_or(length));
    pattern[input][*caches[input]] = open_size;
  }

  std::vector<Sizes> sizes(shapes.begin(), shapes.end());
  for (std::size_t input = 0; input < shapes.size(); ++input) {
    for (std::int64_t axis = 0; axis < std::ssize(shapes[input]); ++axis) {
      const std::int64_t size = shapes[input][axis];
      if (size < least_open) pattern[input][axis] = size;
      if (pattern[input][axis] != open_size) continue;
      // An axis that is longer than a cache is likely to grow with it, as a mask's does.
      Bounds range = shortest_cache && size > *shortest_cache ? capacity_range(size) : input_range(size, axis == 0);
      if (caches[input] == axis) {
        range = capacity_range(size + 1);
        range = {std::max(range.least - 1, least_open), range.most - 1};
      }
      sizes[input][axis] = symbols.add(formatted("{}[{}]", graph.inputs[input].name, axis), size, range);
    }
  }
  return sizes;
}

std::optional<std::vector<std::int64_t>> open_numbers(std::span<const Shape> pattern, std::span<const Shape> shapes) {
  std::vector<std::int64_t> numbers;
  for (std::size_t input = 0; input < shapes.size(); ++input) {
    if (pattern[input].size() != shapes[input].size()) return std::nullopt;
    for (std::size_t axis = 0; axis < shapes[input].size(); ++axis) {
      if (pattern[input][axis] == open_size) {
        numbers.push_back(shapes[input][axis]);
      } else if (pattern[input][axis] != shapes[input][axis]) {
        return std::nullopt;
      }
    }
  }
  return numbers;
}

}  // namespace hekla

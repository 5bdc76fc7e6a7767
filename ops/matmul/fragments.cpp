#include "ops/matmul/fragments.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

constexpr std::uint32_t word_halves = 8;

using Bits = std::vector<std::uint32_t>;
using BitMap = std::function<std::uint32_t(std::uint32_t)>;

std::uint32_t spread(const Bits& bits, std::uint32_t number) {
  std::uint32_t sum = 0;
  for (std::size_t bit = 0; bit < bits.size(); ++bit) sum += (number >> bit & 1U) * bits[bit];
  return sum;
}

std::uint32_t rows_in(const Bits& bits) { return spread(bits, ~0U) / fragment_pitch; }
std::uint32_t columns_in(const Bits& bits) { return spread(bits, ~0U) % fragment_pitch; }
std::uint32_t count_of(std::uint32_t mask) { return 1U << std::popcount(mask); }

/// Puts the low bits of a number where the mask has ones.
std::uint32_t deposit(std::uint32_t number, std::uint32_t mask) {
  std::uint32_t result = 0;
  for (; mask != 0; mask &= mask - 1, number >>= 1) result += (number & 1U) << std::countr_zero(mask);
  return result;
}

/// Undoes `deposit`.
std::uint32_t extract(std::uint32_t number, std::uint32_t mask) {
  std::uint32_t result = 0;
  for (int bit = 0; mask != 0; mask &= mask - 1, ++bit) result += (number >> std::countr_zero(mask) & 1U) << bit;
  return result;
}

/// Defines the macro `name(x)` for numbers below `count`, as a map that is linear in their bits.
void define_map(Kernel& kernel, const std::string& name, std::uint32_t count, const BitMap& map) {
  std::string sum = "0u";
  for (std::uint32_t bit = 1; bit < count;) {
    const std::uint32_t first = bit;
    for (bit *= 2; bit < count && map(bit) == 2 * map(bit / 2);) bit *= 2;
    if (map(first) != 0) sum += formatted(" + ((x) & {}u) / {}u * {}u", bit - first, first, map(first));
  }
  kernel.define(name + "(x)", "(" + sum + ")");
}

/// The element that a lane has at the `index`th of its positions, in row-major order.
std::uint32_t element_at(const FragmentLayout& layout, std::uint32_t index) {
  const std::uint32_t position = deposit(index, spread(layout.element_bits, ~0U));
  std::uint32_t element = 0;
  while (spread(layout.element_bits, element) != position) ++element;
  return element;
}

/// What shaders/matmul_ring.glsl expects of one operand. `row_of` gives the operand's row for a fragment's.
void define_operand(Kernel& kernel, const std::string& side, const FragmentLayout& layout, std::uint32_t inner,
                    const BitMap& row_of) {
  const std::uint32_t rows = rows_in(layout.element_bits);
  const std::uint32_t words = columns_in(layout.element_bits) & ~inner;
  const std::uint32_t lanes = 1U << layout.lane_bits.size();
  const std::uint32_t elements = 1U << layout.element_bits.size();
  const auto k_of = [&](std::uint32_t column) { return word_halves * extract(column, (fragment_pitch - 1) & ~inner); };
  kernel.define(side + "_ROWS", count_of(rows));
  kernel.define(side + "_ROW_WORDS", count_of(words));
  kernel.define(side + "_ELEMENTS", elements);
  define_map(kernel, side + "_ROW", count_of(rows), [&](auto row) { return row_of(deposit(row, rows)); });
  define_map(kernel, side + "_WORD_K", count_of(words), [&](auto word) { return k_of(deposit(word, words)); });
  define_map(kernel, side + "_LANE_ROW", lanes,
             [&](auto lane) { return row_of(position_of(layout, lane, 0) / fragment_pitch); });
  define_map(kernel, side + "_LANE_K", lanes, [&](auto lane) { return k_of(position_of(layout, lane, 0)); });
  define_map(kernel, side + "_SOURCE", elements, [&](auto element) {
    const std::uint32_t position = position_of(layout, 0, element);
    return extract(position, rows * fragment_pitch + words) * word_halves + extract(position, inner);
  });
}

}  // namespace

std::uint32_t position_of(const FragmentLayout& layout, std::uint32_t lane, std::uint32_t element) {
  return spread(layout.lane_bits, lane) + spread(layout.element_bits, element);
}

Fragments::Fragments(FragmentLayouts layouts, const Tier& tier) : layouts_(std::move(layouts)), tier_(tier) {
  if (!layouts_.swapped) return;
  std::swap(layouts_.left, layouts_.right);
  std::swap(tier_.fragment.m, tier_.fragment.n);
  for (Bits* const bits : {&layouts_.accumulator.lane_bits, &layouts_.accumulator.element_bits}) {
    for (std::uint32_t& bit : *bits) bit = bit % fragment_pitch * fragment_pitch + bit / fragment_pitch;
  }
}

std::optional<Fragments> Fragments::of(const Capabilities& capabilities) {
  if (!capabilities.fragments || !capabilities.half_matrix()) return std::nullopt;
  return Fragments(*capabilities.fragments, Tier::of(capabilities, true));
}

std::optional<Fragments> Fragments::chaining(const Capabilities& capabilities) {
  const std::optional<MatrixShape> shape = capabilities.half_matrix();
  if (!capabilities.fragments || !shape) return std::nullopt;
  FragmentLayouts layouts = *capabilities.fragments;
  if (shape->n != shape->k || layouts.left.lane_bits != layouts.accumulator.lane_bits) return std::nullopt;
  layouts.swapped = false;
  return Fragments(std::move(layouts), Tier::of(capabilities, true));
}

std::optional<Fragments> Fragments::swapped(const Capabilities& capabilities) {
  if (!capabilities.fragments || !capabilities.half_matrix()) return std::nullopt;
  FragmentLayouts layouts = *capabilities.fragments;
  layouts.swapped = true;
  return Fragments(std::move(layouts), Tier::of(capabilities, true));
}

std::uint32_t Fragments::inner_k() const {
  const std::uint32_t across_lanes = columns_in(layouts_.left.lane_bits) | columns_in(layouts_.right.lane_bits);
  return deposit(word_halves - 1, (tier_.fragment.k - 1) & ~across_lanes);
}

std::int64_t Fragments::chunk() const { return tier_.fragment.k * word_halves / count_of(inner_k()); }

std::int64_t Fragments::copies() const {
  return 1 << std::max(std::ranges::count(layouts_.left.lane_bits, 0), std::ranges::count(layouts_.right.lane_bits, 0));
}

std::int64_t Fragments::run(std::int64_t fragments) const {
  const std::int64_t columns = count_of(columns_in(layouts_.accumulator.element_bits));
  return columns * lanes_for(fragments, word_halves / columns);
}

std::int64_t Fragments::neighbours() const {
  return std::min(1U << std::countr_one(columns_in(layouts_.accumulator.element_bits)), word_halves);
}

std::int64_t Fragments::lane_rows() const { return count_of(rows_in(layouts_.accumulator.element_bits)); }

std::int64_t Fragments::results_within(std::int64_t rows) const {
  const Bits& bits = layouts_.accumulator.element_bits;
  return std::int64_t{count_of(rows_in(bits) % rows)} * count_of(columns_in(bits));
}

void Fragments::define_accumulators(Kernel& kernel) const {
  const FragmentLayout& sums = layouts_.accumulator;
  const std::uint32_t rows = rows_in(sums.element_bits);
  kernel.use_subgroups();
  tier_.define(kernel);
  if (layouts_.swapped) kernel.define_flag("SWAPPED", true);
  kernel.define("SUM_ROWS", count_of(rows));
  kernel.define("SUM_COLUMNS", count_of(columns_in(sums.element_bits)));
  define_map(kernel, "SUM_ELEMENT", 1U << sums.element_bits.size(),
             [&](auto index) { return element_at(sums, index); });
  define_map(kernel, "SUM_ROW", count_of(rows), [&](auto row) { return deposit(row, rows); });
  define_map(kernel, "SUM_LANE_ROW", tier_.subgroup_threads,
             [&](auto lane) { return position_of(sums, lane, 0) / fragment_pitch; });
}

void Fragments::define_for_matmul(Kernel& kernel, std::int64_t fragments) const {
  const FragmentLayout& sums = layouts_.accumulator;
  const auto own = static_cast<std::uint32_t>(run(fragments));
  // The result's column that a fragment's column stands for. A lane's own come first, so that they are neighbours.
  const auto column_of = [&](std::uint32_t column) {
    return extract(column, columns_in(sums.element_bits)) + extract(column, columns_in(sums.lane_bits)) * own;
  };
  define_accumulators(kernel);
  kernel.define("CHUNK_K", chunk());
  kernel.define("SUM_RUN", own);
  define_map(kernel, "SUM_LANE_COLUMN", tier_.subgroup_threads,
             [&](auto lane) { return column_of(position_of(sums, lane, 0)); });
  define_operand(kernel, "left", layouts_.left, inner_k(), std::identity());
  define_operand(kernel, "right", layouts_.right, inner_k(), column_of);
}

void Fragments::define_for_attention(Kernel& kernel) const {
  const FragmentLayout& sums = layouts_.accumulator;
  const std::uint32_t columns = columns_in(sums.element_bits);
  define_accumulators(kernel);
  define_map(kernel, "SUM_COLUMN", count_of(columns), [&](auto column) { return deposit(column, columns); });
  define_map(kernel, "SUM_LANE_COLUMN", tier_.subgroup_threads,
             [&](auto lane) { return position_of(sums, lane, 0) % fragment_pitch; });
  define_map(kernel, "LEFT_ELEMENT", 1U << sums.element_bits.size(),
             [&](auto index) { return element_at(layouts_.left, index); });
  std::uint32_t row_lanes = 0;
  for (std::size_t bit = 0; bit < sums.lane_bits.size(); ++bit) {
    if (sums.lane_bits[bit] < fragment_pitch) row_lanes += 1U << bit;
  }
  kernel.define("ROW_LANES", row_lanes);
}

}  // namespace hekla

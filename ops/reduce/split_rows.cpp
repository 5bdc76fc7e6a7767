#include "ops/reduce/split_rows.hpp"

#include <algorithm>
#include <numeric>

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

constexpr std::int64_t least_threads = 128;
constexpr std::int64_t threads_a_core = 1024;
constexpr std::int64_t line_bytes = 128;
constexpr std::int64_t sector_bytes = 32;
/// The most that a partial result takes of shared memory.
constexpr std::int64_t partial_bytes = 16;
/// A thread has at least this many reads under way.
constexpr std::int64_t least_together = 4;
/// Longer running sums would lose accuracy.
constexpr std::int64_t most_steps = 1024;

/// So many steps of a thread take less time than another dispatch would.
std::int64_t few_steps(std::int64_t lanes) { return std::min<std::int64_t>(16, 64 / lanes); }

}  // namespace

std::optional<RowLayout> RowLayout::of(const Sizes& shape, const std::vector<bool>& in_row) {
  std::size_t axis = shape.size();
  const auto take = [&](bool marked) {
    Size count = 1;
    for (; axis > 0 && (in_row[axis - 1] == marked || shape[axis - 1] == 1); --axis) count *= shape[axis - 1];
    return count;
  };
  const Size width = take(true);
  const Size groups = take(false);
  if (axis == 0) return RowLayout{.outer = groups, .length = width};
  const Size length = take(true);
  const Size outer = take(false);
  if (axis > 0 || !width.is_fixed() || width > most_width) return std::nullopt;
  return RowLayout{outer, length, groups, width};
}

std::string RowLayout::describe() const {
  return formatted("{}x{}", rows(), columns()) + (is_plain() ? "" : formatted(" in {} groups of {}", groups, width));
}

SplitRows::SplitRows(const Encoder& encoder, const Value& x, const RowLayout& layout, bool whole) : layout_(layout) {
  const Capabilities& device = encoder.capabilities();
  const auto bytes = static_cast<std::int64_t>(std::max<std::size_t>(bits_of(encoder.tensor(x).storage) / 8, 1));
  const std::int64_t most_lanes = bytes <= 2 ? 8 : 4;
  if (layout.is_plain()) {
    layout_.width = lanes_for(layout.length, most_lanes);
    layout_.length /= layout_.width;
  }
  lanes_ = lanes_for(layout_.channels(), most_lanes);
  span_ = std::gcd(lanes_, layout_.width);
  // Shuffles of 64-bit integers would need a feature of their own.
  shuffles_ = device.subgroup_size != 0 && (is_float(x.type) || bits_of(x.type) < 64);

  // With `across` row groups side by side.
  const auto most_members = [&](std::int64_t across) {
    constexpr std::int64_t many = 512;
    const std::int64_t shuffled = shuffles_ ? std::max<std::int64_t>(device.subgroup_size / across, 1) : 1;
    const bool fits = many <= device.invocations && many / shuffled * slots() * partial_bytes <= device.shared_bytes;
    return (fits ? many : least_threads) / across;
  };
  // A group of several words is left in pieces, unless one row group takes them all.
  const std::int64_t length = layout_.length.upper_bound();
  if (const std::int64_t group_words = layout_.width / span_;
      group_words > 1 && (whole || length * group_words <= few_steps(span_) * most_members(1))) {
    lanes_ = span_;
    chunk_ = group_words;
  }
  const std::int64_t items = length * chunk_;
  const auto side_by_side = [&](std::int64_t reach) {
    const std::int64_t most = chunk_ > 1 ? 1 : std::clamp<std::int64_t>(reach / (lanes_ * bytes), 1, 32);
    return std::min(next_power_of_two(words().upper_bound()), most);
  };
  const auto is_quick = [&](std::int64_t across) { return items <= few_steps(lanes_) * most_members(across); };
  const std::int64_t tasks = (layout_.outer * words()).upper_bound();
  std::int64_t across = side_by_side(line_bytes);
  // Where row groups side by side do not cover a line of memory, the members of each must.
  const std::int64_t covering = across * lanes_ * bytes < line_bytes / 2 ? least_threads / across : 1;
  const std::int64_t wanted =
      std::min(std::max({device.compute_units * threads_a_core / tasks, divide_up(items, most_steps), covering}),
               divide_up(items, least_together));
  if (wanted > most_members(across) && is_quick(side_by_side(sector_bytes))) across = side_by_side(sector_bytes);
  row_group_ = std::min(next_power_of_two(wanted), most_members(across));
  threads_ = row_group_ * across > least_threads ? most_members(across) * across : least_threads;
  if (!whole && !is_quick(across)) parts_ = std::max<std::int64_t>(wanted / row_group_, 1);
  // Narrow reads need more of them to keep the memory busy.
  together_ = lanes_ < 4 && items >= 16 * parts_ * row_group_ ? 16 : least_together;
}

Value SplitRows::as_stored(const Value& partials) const {
  Sizes shape{layout_.outer, layout_.groups, parts_, pieces_across()};
  shape.insert(shape.end(), partials.shape.begin() + 2, partials.shape.end());
  return move_axis(reshape_view(partials, shape).value(), 2, 1);
}

SplitRows SplitRows::with_length(Size length) const {
  SplitRows band = *this;
  band.layout_.length = length;
  return band;
}

void SplitRows::dispatch(Encoder& encoder, Kernel kernel, const Value& x, std::string_view variant) const {
  kernel.read("source", x, extents(), lanes_);
  kernel.define("SPAN", span_);
  kernel.define("CHUNK", chunk_);
  kernel.define("TOGETHER", together_);
  kernel.define("ROW_GROUP_SIZE", row_group_);
  kernel.pass("OUTER", layout_.outer);
  kernel.pass("WORDS", words());
  kernel.pass("PARTS", parts_);
  kernel.pass("ITEMS", layout_.length * chunk_);
  if (shuffles_) kernel.use_subgroups();
  const Size row_groups = layout_.outer * words() * parts_;
  encoder.dispatch(std::move(kernel), threads_, divide_up(row_groups, threads_ / row_group_), variant);
}

}  // namespace hekla

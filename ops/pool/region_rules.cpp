#include <algorithm>
#include <bit>

#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/gather/indexing.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

// Data decides how large a bin is. But any range is covered by two runs whose length is a power of two, so the maximum
// of any bin is that of four entries in a table of such runs: a sparse table.

/// The maxima of the runs of 1, 2, 4, … elements that start at each position of an axis, along a new first axis.
Value maxima_of_runs(Builder& b, const Value& x, std::int64_t axis) {
  const std::int64_t size = x.size(axis);
  Values levels{x};
  for (std::int64_t run = 1; 2 * run <= size; run *= 2) {
    const Value next =
        b.min(b.add(b.iota(size, DataType::int32), static_cast<double>(run)), static_cast<double>(size - 1));
    levels.push_back(b.max(levels.back(), gather(b, levels.back(), next, axis)));
  }
  return b.stack(levels, 0);
}

/// How runs cover each [region, bin] along one axis.
struct Cover {
  Value empty;
  Value level;
  std::array<Value, 2> starts;
};

/// `first` and `last` are pixels of each region, as floats.
Cover cover_of(Builder& b, const Value& first, const Value& last, std::int64_t bins, std::int64_t size) {
  const Value step = b.div(b.max(b.add(b.sub(last, first), 1.0), 1.0), static_cast<double>(bins));
  const Value edges = b.mul(step, b.iota(bins + 1, step.type));
  const auto inside = [&](const Value& offset) {
    return b.cast(b.clamp(b.add(first, offset), 0.0, static_cast<double>(size)), DataType::int32);
  };
  const Value start = inside(b.floor(slice(edges, 1, 0, bins)));
  const Value end = inside(b.neg(b.floor(b.neg(slice(edges, 1, 1, bins)))));
  Shape levels{0};
  for (std::int64_t length = 1; length <= size; ++length) levels.push_back(std::bit_width<std::uint64_t>(length) - 1);
  const Value level = gather(b, b.constant(levels, DataType::int32), b.sub(end, start), 0);
  const Value run = b.apply(Function::shift_left, {1.0, level});
  return {.empty = b.less_equal(end, start),
          .level = level,
          .starts = {b.min(start, static_cast<double>(size - 1)), b.max(b.sub(end, run), 0.0)}};
}

Value max_roi_pool(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  require_float(x);
  if (x.rank() != 4 || x.count() == 0 || call.input(1).rank() != 2 || call.input(1).size(1) != 5) {
    fail("regions of shape {} do not fit images of shape {}", to_string(call.input(1).shape), to_string(x.shape));
  }
  const auto bins = call.require<Shape>("pooled_shape");
  if (bins.size() != 2 || std::ranges::min(bins) < 1 || std::ranges::max(bins) > 65536) {
    fail("pooled_shape cannot be {}", to_string(bins));
  }
  if (call.input(1).count() == 0) return b.filled({0, x.size(1), bins[0], bins[1]}, 0, x.type);
  // [row level, column level, image, row, column, channel]
  const Value table = maxima_of_runs(b, maxima_of_runs(b, move_axis(x, 1, -1), -2), -3);

  const Value regions = b.cast(call.input(1), working_type(call.input(1).type));
  const Value scaled = b.mul(regions, call.real("spatial_scale", 1));
  const Value distance = b.floor(b.add(b.abs(scaled), 0.5));
  const Value rounded = b.select(b.less(scaled, 0.0), b.neg(distance), distance);
  const Cover rows = cover_of(b, slice(rounded, 1, 2, 1), slice(rounded, 1, 4, 1), bins[0], x.size(2));
  const Cover columns = cover_of(b, slice(rounded, 1, 1, 1), slice(rounded, 1, 3, 1), bins[1], x.size(3));
  const Value named = forbid_negative(b, b.cast(slice(regions, 1, 0, 1), DataType::int32), x.size(0));
  const Value image = unsqueeze(checked_indices(b, named, x.size(0)), 2);

  const auto within = [&](const Value& outer, std::int64_t axis, const Value& position) {
    return b.add(b.mul(outer, static_cast<double>(table.size(axis))), position);
  };
  const Value plane = within(within(unsqueeze(rows.level, 2), 1, unsqueeze(columns.level, 1)), 2, image);
  const Value pixels = b.reshape(table, {table.count(0, 5), x.size(1)});
  std::optional<Value> greatest;
  for (const Value& row : rows.starts) {
    for (const Value& column : columns.starts) {
      const Value corner = gather(b, pixels, within(within(plane, 3, unsqueeze(row, 2)), 4, unsqueeze(column, 1)), 0);
      greatest = greatest ? b.max(*greatest, corner) : corner;
    }
  }
  const Value empty = b.either(unsqueeze(rows.empty, 2), unsqueeze(columns.empty, 1));
  return move_axis(b.select(unsqueeze(empty, 3), 0.0, *greatest), -1, 1);
}

}  // namespace

void add_region_pool_rules(Rules& rules) { rules.add("MaxRoiPool", max_roi_pool); }

}  // namespace hekla

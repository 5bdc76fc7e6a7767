#include "ops/rules.hpp"

#include <algorithm>

#include "backend/base/arithmetic.hpp"
#include "backend/graph/graph_limits.hpp"
#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"

namespace hekla {
namespace {

Sizes required_sizes(Builder& b, const Call& call, std::size_t index, std::string_view name) {
  if (std::optional<Sizes> found = sizes_from(b, call, index, name)) return *std::move(found);
  fail("\"{}\" is missing", name);
}

Value transpose(Builder& /*b*/, const Call& call) {
  Shape reversed = axes_between(0, call.input(0).rank());
  std::ranges::reverse(reversed);
  return permute(call.input(0), call.integers("perm", reversed));
}

Value slice_axis(const Value& x, std::int64_t axis, Size start, Size end, std::int64_t step) {
  if (step == 0) fail("a step is zero");
  const Size size = x.size(axis);
  if (size == 0) return x;
  step = std::clamp(step, -size.upper_bound(), size.upper_bound());
  const Size last = step > 0 ? size : size - 1;
  const auto within = [&](Size bound, Size least) {
    if (bound >= 0) return std::min(bound, last);
    return bound <= least - size ? least : bound + size;
  };
  start = within(start, 0);
  end = within(end, last - size);
  const Size distance = std::max<Size>(step > 0 ? end - start : start - end, 0);
  return slice(x, axis, start, divide_up(distance, std::abs(step)), step);
}

Value slice_rule(Builder& b, const Call& call) {
  const Sizes starts = required_sizes(b, call, 1, "starts");
  const Sizes ends = required_sizes(b, call, 2, "ends");
  const Shape axes = integers_from(b, call, 3, "axes").value_or(axes_between(0, std::ssize(starts)));
  const Shape steps = integers_from(b, call, 4, "steps").value_or(Shape(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail("starts, ends, axes and steps differ in length");
  }
  Value y = call.input(0);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    y = slice_axis(y, axes[index], starts[index], ends[index], steps[index]);
  }
  return y;
}

Values split(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const std::int64_t axis = x.axis(call.integer("axis", 0));
  const std::int64_t parts = std::ssize(call.node().outputs);
  Sizes sizes = sizes_from(b, call, 1, "split").value_or(Sizes{});
  const bool given = !sizes.empty();
  for (Size left = x.shape[axis]; !given && std::ssize(sizes) < parts;) {
    sizes.push_back(std::min(left, divide_up(x.shape[axis], parts)));
    left -= sizes.back();
  }
  return split_along(x, axis, sizes);
}

Value expand(Builder& b, const Call& call) {
  return broadcast(call.input(0), broadcast_shape(call.input(0).shape, b.sizes(call.input(1))));
}

Value tile(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  Sizes repeats = b.sizes(call.input(1));
  if (repeats.size() != x.shape.size()) fail("{} axes need as many repeats, not {}", x.rank(), repeats.size());
  Value spaced = x;
  Sizes pairs;
  Sizes shape;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    spaced = unsqueeze(spaced, 2 * axis);
    pairs.insert(pairs.end(), {repeats[axis], x.shape[axis]});
    shape.push_back(element_count(std::span(pairs).last(2)));
  }
  return b.reshape(broadcast(spaced, pairs), shape);
}

/// Where the element at `place` comes from, for places outside an axis of `size` too.
std::int64_t padding_source(std::string_view mode, std::int64_t place, std::int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<std::int64_t>(place, 0, size - 1);
  const std::int64_t period = mode == "wrap" ? size : 2 * size - 2;
  const std::int64_t phase = (place % period + period) % period;
  return phase < size ? phase : period - phase;
}

std::string_view pad_mode(const Call& call) { return call.choice("mode", {"constant", "reflect", "edge", "wrap"}); }

Value pad(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Shape pads = required_sizes(b, call, 1, "pads");
  const Shape axes = integers_from(b, call, 3, "axes").value_or(axes_between(0, x.rank()));
  if (pads.size() != 2 * axes.size()) fail("{} axes need twice as many pads, not {}", axes.size(), pads.size());
  if (std::ranges::any_of(pads, [](std::int64_t amount) { return amount < -max_elements || amount > max_elements; })) {
    fail("the pads {} add or cut more than {} elements", to_string(pads), max_elements);
  }
  Shape before(x.shape.size());
  Shape after(x.shape.size());
  for (std::size_t index = 0; index < axes.size(); ++index) {
    before[x.axis(axes[index])] = pads[index];
    after[x.axis(axes[index])] = pads[axes.size() + index];
  }
  const std::string_view mode = pad_mode(call);
  if (mode == "constant") {
    const std::optional<Value> given = call.optional_input(2);
    return b.pad(x, before, after, given ? b.reshape(*given, {}) : b.filled({}, call.real("value", 0), x.type));
  }
  Value y = x;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const std::int64_t cut = std::max<std::int64_t>(-before[axis], 0);
    const std::int64_t size = x.shape[axis] - cut + std::min<std::int64_t>(after[axis], 0);
    y = slice(y, axis, cut, size);
    if (before[axis] <= 0 && after[axis] <= 0) continue;
    if (size == 0) fail("an empty axis can be padded only with a constant");
    Shape sources = axes_between(-before[axis] - cut, size + std::max<std::int64_t>(after[axis], 0));
    for (std::int64_t& source : sources) source = padding_source(mode, source, size);
    y = gather(b, y, b.constant(sources, DataType::int32), axis);
  }
  return y;
}

std::int64_t block_size(const Call& call) {
  const auto block = call.require<std::int64_t>("blocksize");
  if (block < 1 || block > 65536) fail("the block size cannot be {}", block);
  return block;
}

std::string_view depth_order(const Call& call) { return call.choice("mode", {"DCR", "CRD"}); }

Value depth_to_space(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const std::int64_t block = block_size(call);
  const std::int64_t channels = x.size(1) / (block * block);
  const Value blocks = depth_order(call) == "DCR"
                           ? move_axis(b.reshape(x, {x.size(0), block, block, channels, x.size(2), x.size(3)}), 3, 1)
                           : b.reshape(x, {x.size(0), channels, block, block, x.size(2), x.size(3)});
  // Channels last, as the convolutions on both sides have it.
  const Sizes shape{x.size(0), x.size(2) * block, x.size(3) * block, channels};
  return move_axis(b.reshape(permute(blocks, {0, 4, 2, 5, 3, 1}), shape), -1, 1);
}

Value space_to_depth(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const std::int64_t block = block_size(call);
  const std::int64_t rows = x.size(2) / block;
  const std::int64_t columns = x.size(3) / block;
  const Value blocks = b.reshape(x, {x.size(0), x.size(1), rows, block, columns, block});
  const Sizes shape{x.size(0), rows, columns, block * block * x.size(1)};
  return move_axis(b.reshape(permute(blocks, {0, 2, 4, 3, 5, 1}), shape), -1, 1);
}

}  // namespace

void add_raster_rules(Rules& rules) {
  rules.add("Concat", [](Builder& b, const Call& call) {
    return b.concat(call.inputs(), call.version() < 4 ? call.integer("axis", 1) : call.require<std::int64_t>("axis"));
  });
  rules.add("DepthToSpace", depth_to_space).checks(block_size, depth_order);
  rules.add("Expand", expand);
  rules.add("Pad", pad, 2).checks(pad_mode);
  rules.add("Slice", slice_rule);
  rules.add("SpaceToDepth", space_to_depth).checks(block_size);
  rules.add("Split", split);
  rules.add("Tile", tile, 6);
  rules.add("Transpose", transpose);
}

}  // namespace hekla

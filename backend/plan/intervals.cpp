#include "backend/plan/intervals.hpp"

#include "backend/base/arithmetic.hpp"
#include "backend/execution/split_axes.hpp"

namespace hekla {
namespace {

/// The positions of a split axis at which `y` may have elements within `wanted`. All of them, if that is hard to say.
Interval positions_within(const Value& y, const SplitAxis& axis, const Interval& wanted) {
  const Interval all{0, axis.size};
  if (axis.inner == 0 || axis.size == 1) return all;
  const auto axes = runs_by_axis(y, {y.count() / (axis.size * axis.inner), axis.size, axis.inner});
  if (!axes || (*axes)[1].front().stride <= 0) return all;
  // Only its outermost run can be cut. That is made of slabs, each a stride after the one before.
  const std::int64_t slabs = (*axes)[1].front().size;
  const std::int64_t stride = (*axes)[1].front().stride;
  const Interval whole = interval_of(y);
  const std::int64_t first_slab_end = whole.end - (slabs - 1) * stride;
  const std::int64_t first = divide_up(std::max<std::int64_t>(wanted.first + 1 - first_slab_end, 0), stride);
  const std::int64_t end = std::min(divide_up(wanted.end - whole.first, stride), slabs);
  return {first * (axis.size / slabs), end * (axis.size / slabs)};
}

}  // namespace

Interval interval_of(const Value& x) {
  if (x.count() == 0) return {};
  const auto [first, last] = reach_of(x);
  return {first, last + 1};
}

Interval written_by(std::span<const Operation> parts) {
  Interval written;
  for (const Operation& part : parts) written.add(interval_of(part.outputs[0]));
  return written;
}

std::vector<Operation> parts_that_write(const Operation& operation, const Interval& wanted) {
  const Interval written = interval_of(operation.outputs[0]);
  if (written.end <= wanted.first || wanted.end <= written.first) return {};
  const std::vector<SplitAxis> axes = operation.primitive->split_axes(operation);
  for (const SplitAxis& axis : axes) {
    const Interval kept = positions_within(operation.outputs[0], axis, wanted);
    if (kept.size() <= 0) return {};
    if (kept.size() == axis.size) continue;
    if (const auto part = part_along(operation, axis, kept.first, kept.size())) return parts_that_write(*part, wanted);
  }
  // What is left may be the end of one image and the start of the next.
  const auto pair = std::ranges::find_if(axes, [](const SplitAxis& axis) { return axis.size == 2 && axis.inner != 0; });
  if (pair == axes.end() || 2 * wanted.size() > written.size()) return {operation};
  std::vector<Operation> parts;
  for (const std::int64_t position : {0, 1}) {
    const std::optional<Operation> half = part_along(operation, *pair, position, 1);
    if (!half) return {operation};
    std::ranges::move(parts_that_write(*half, wanted), std::back_inserter(parts));
  }
  return written_by(parts).size() < written.size() ? parts : std::vector{operation};
}

}  // namespace hekla

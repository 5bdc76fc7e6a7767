#include "ops/regroup.hpp"

#include <algorithm>

namespace hekla {
namespace {

void add_axis(Value& x, std::span<const Run> runs, Size size) {
  const Run repeated{.size = size, .stride = 0};
  for (const Run& run : runs.empty() ? std::span(&repeated, 1) : runs) {
    x.shape.push_back(run.size);
    x.strides.push_back(run.stride);
  }
}

}  // namespace

std::optional<Value> regrouped(const Value& x, const Sizes& sizes, const Shape& order) {
  const auto axes = runs_by_axis(x, sizes);
  if (!axes) return std::nullopt;
  Value y{.tensor = x.tensor, .type = x.type, .offset = x.offset};
  for (const std::int64_t axis : order) add_axis(y, (*axes)[axis], sizes[axis]);
  return y;
}

std::optional<Value> seen_through(const Value& x, const Value& source) {
  const Shape order = memory_order(x);
  const Value stored = permute(unbroadcast(x), order);
  if (!always_equal(stored.count(), source.count()) || !is_contiguous(stored)) return std::nullopt;
  const auto axes = runs_by_axis(source, stored.shape);
  if (!axes) return std::nullopt;
  Value y{.tensor = source.tensor, .type = source.type, .offset = source.offset};
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    add_axis(y, (*axes)[std::ranges::find(order, axis) - order.begin()], x.shape[axis]);
  }
  return y;
}

}  // namespace hekla

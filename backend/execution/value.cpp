#include "backend/execution/value.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/base/fail.hpp"

namespace hekla {
namespace {

/// Visits the runs of a view from the innermost outwards, without a list of them.
class RunCursor {
 public:
  explicit RunCursor(const Value& x) : x_(x), axis_(std::ranges::count(x.shape, Size(0)) == 0 ? x.shape.size() : 0) {}

  /// A run of size 1 after the last.
  Run next() {
    Run run;
    for (; axis_ > 0; --axis_) {
      const Run outer{.size = x_.shape[axis_ - 1], .stride = x_.strides[axis_ - 1]};
      if (outer.size == 1) continue;
      if (run.size == 1) {
        run = outer;
      } else if (always_equal(outer.stride, run.size * run.stride)) {
        run.size *= outer.size;
      } else {
        break;
      }
    }
    return run;
  }

 private:
  const Value& x_;
  std::size_t axis_;
};

}  // namespace

std::int64_t normal_axis(std::int64_t index, std::int64_t rank) {
  if (index < -rank || index >= rank) fail("there is no axis {} among {} axes", index, rank);
  return index < 0 ? index + rank : index;
}

std::int64_t Value::axis(std::int64_t index) const { return normal_axis(index, rank()); }

Size Value::count(std::int64_t first, std::int64_t last) const {
  return element_count(std::span(shape).subspan(first, last - first));
}

Value dense_view(TensorId tensor, DataType type, const Sizes& shape) {
  element_count(shape);
  Value x{.tensor = tensor, .type = type, .shape = shape, .strides = Sizes(shape.size())};
  std::exclusive_scan(shape.rbegin(), shape.rend(), x.strides.rbegin(), Size(1), std::multiplies());
  return x;
}

Value permute(const Value& x, const Shape& order) {
  if (order.size() != x.shape.size()) fail("{} is not an order of {} axes", to_string(order), x.rank());
  Value y = x;
  for (std::size_t index = 0; index < order.size(); ++index) {
    const std::int64_t axis = x.axis(order[index]);
    // Until the sizes are filled in, a negative one marks an axis that is taken.
    if (std::exchange(y.shape[axis], -1) < 0) fail("{} names an axis twice", to_string(order));
    y.strides[index] = x.strides[axis];
  }
  for (std::size_t index = 0; index < order.size(); ++index) y.shape[index] = x.size(order[index]);
  return y;
}

Value unpermute(const Value& x, const Shape& order) {
  Shape inverse(order.size());
  for (std::int64_t index = 0; index < std::ssize(order); ++index) inverse[order[index]] = index;
  return permute(x, inverse);
}

Value move_axis(const Value& x, std::int64_t from, std::int64_t to) {
  Shape order(x.shape.size());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return permute(x, order);
}

Value slice(const Value& x, std::int64_t axis, Size start, Size count, std::int64_t step) {
  axis = x.axis(axis);
  const auto inside = [&](Size position) { return position >= 0 && position < x.shape[axis]; };
  if (count < 0 || (count > 0 && (!inside(start) || count > x.shape[axis] || !inside(start + (count - 1) * step)))) {
    fail("axis {} of {} has no {} elements from {} on", axis, to_string(x.shape), count, start);
  }
  Value y = x;
  y.shape[axis] = count;
  if (count > 0) y.offset += start * x.strides[axis];
  if (step != 1 && count > 1) y.strides[axis] *= step;
  return y;
}

Value unsqueeze(const Value& x, std::int64_t axis) {
  axis = normal_axis(axis, x.rank() + 1);
  Value y = x;
  y.shape.insert(y.shape.begin() + axis, 1);
  y.strides.insert(y.strides.begin() + axis, 0);
  return y;
}

Value pick(const Value& x, std::int64_t axis, Size position) {
  Value y = slice(x, axis, position, 1);
  y.shape.erase(y.shape.begin() + x.axis(axis));
  y.strides.erase(y.strides.begin() + x.axis(axis));
  return y;
}

Value reversed(const Value& x, std::int64_t axis) { return slice(x, axis, x.size(axis) - 1, x.size(axis), -1); }

Value ending_at(const Value& table, const Value& x, std::int64_t axis) {
  Value spread = table;
  for (std::int64_t later = x.axis(axis) + 1; later < x.rank(); ++later) spread = unsqueeze(spread, -1);
  return spread;
}

Value along_axis(const Value& list, const Value& x, std::int64_t axis) {
  if (list.shape != Sizes{x.size(axis)}) {
    fail("axis {} of {} needs {} values, not a tensor of shape {}", x.axis(axis), to_string(x.shape), x.size(axis),
         to_string(list.shape));
  }
  return ending_at(list, x, axis);
}

Value broadcast(const Value& x, const Sizes& shape) {
  element_count(shape);
  const std::int64_t added = std::ssize(shape) - x.rank();
  Value y{.tensor = x.tensor, .type = x.type, .shape = shape, .strides = Sizes(shape.size()), .offset = x.offset};
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (added < 0 || (x.shape[axis] != 1 && x.shape[axis] != shape[added + axis])) {
      fail("the shape {} does not broadcast to {}", to_string(x.shape), to_string(shape));
    }
    if (x.shape[axis] != 1) y.strides[added + axis] = x.strides[axis];
  }
  return y;
}

Value unbroadcast(const Value& x) {
  Value y = x;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.strides[axis] == 0) y.shape[axis] = std::min<Size>(x.shape[axis], 1);
  }
  return y;
}

std::optional<Value> reshape_view(const Value& x, const Sizes& shape) {
  if (element_count(shape) != x.count()) fail("cannot reshape {} to {}", to_string(x.shape), to_string(shape));
  Value y{.tensor = x.tensor, .type = x.type, .shape = shape, .strides = Sizes(shape.size()), .offset = x.offset};
  RunCursor runs(x);
  Run run = runs.next();
  for (std::size_t axis = shape.size(); axis-- > 0 && run.size > 1;) {
    if (shape[axis] == 1) continue;
    if (!always_multiple(run.size, shape[axis])) return std::nullopt;
    y.strides[axis] = run.stride;
    run = always_equal(run.size, shape[axis]) ? runs.next() : Run{run.size / shape[axis], run.stride * shape[axis]};
  }
  return y;
}

Sizes broadcast_shape(const Sizes& a, const Sizes& b) {
  Sizes result = a.size() >= b.size() ? a : b;
  const Sizes& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t back = 1; back <= shorter.size(); ++back) {
    Size& size = result[result.size() - back];
    const Size other = shorter[shorter.size() - back];
    if (size != 1 && other != 1 && size != other) {
      fail("the shapes {} and {} do not broadcast together", to_string(a), to_string(b));
    }
    if (size == 1) size = other;
  }
  return result;
}

Shape memory_order(const Value& x) {
  Shape order(x.shape.size());
  std::iota(order.begin(), order.end(), 0);
  const auto has_extent = [&](std::size_t axis) { return x.shape[axis] != 1 && x.strides[axis] != 0; };
  const auto stride = [&](std::size_t place) { return std::max(x.strides[order[place]], -x.strides[order[place]]); };
  // An insertion sort among the places of the axes that have one.
  for (std::size_t next = 1; next < order.size(); ++next) {
    if (!has_extent(next)) continue;
    for (std::size_t place = next, before = next; before-- > 0;) {
      if (!has_extent(before)) continue;
      if (stride(before) >= stride(place)) break;
      std::swap(order[before], order[place]);
      place = before;
    }
  }
  return order;
}

Runs runs_of(const Value& x) {
  Runs runs;
  RunCursor cursor(x);
  for (Run run = cursor.next(); run.size > 1; run = cursor.next()) runs.push_back(run);
  std::ranges::reverse(runs);
  return runs;
}

std::optional<std::vector<Runs>> runs_by_axis(const Value& x, const Sizes& sizes) {
  Runs runs = runs_of(x);
  std::vector<Runs> axes(sizes.size());
  for (std::size_t axis = sizes.size(); axis-- > 0 && !runs.empty();) {
    for (Size wanted = sizes[axis]; wanted > 1 && !runs.empty();) {
      Run& run = runs.back();
      const Size taken = always_multiple(wanted, run.size) ? run.size : wanted;
      if (!always_multiple(run.size, taken)) return std::nullopt;
      axes[axis].insert(axes[axis].begin(), {.size = taken, .stride = run.stride});
      wanted /= taken;
      run = {.size = run.size / taken, .stride = run.stride * taken};
      if (run.size == 1) runs.pop_back();
    }
  }
  return axes;
}

bool is_fixed(const Value& x) { return x.offset.is_fixed() && are_fixed(x.shape) && are_fixed(x.strides); }

Size distinct_count(const Value& x) {
  Size count = 1;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (x.strides[axis] != 0 || x.shape[axis] == 0) count *= x.shape[axis];
  }
  return count;
}

std::pair<std::int64_t, std::int64_t> reach_of(const Value& x) {
  std::pair<std::int64_t, std::int64_t> reach(x.offset, x.offset);
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    (x.strides[axis] < 0 ? reach.first : reach.second) += (x.shape[axis] - 1) * x.strides[axis];
  }
  return reach;
}

bool is_contiguous(const Value& x) {
  RunCursor runs(x);
  const Run inner = runs.next();
  return inner.size == 1 || (inner.stride == 1 && runs.next().size == 1);
}

bool same_elements(const Value& a, const Value& b) {
  if (a.tensor != b.tensor || !always_equal(a.offset, b.offset)) return false;
  RunCursor first(a);
  RunCursor second(b);
  for (Run run = first.next(); run == second.next(); run = first.next()) {
    if (run.size == 1) return true;
  }
  return false;
}

}  // namespace hekla

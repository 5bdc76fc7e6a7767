#include "backend/execution/relocation.hpp"

#include <algorithm>
#include <ranges>

namespace hekla {
namespace {

/// One of the nested runs of the new place, and how far a view reaches along it.
struct Digit {
  std::int64_t unit = 1;  ///< The tensor's elements in one position.
  std::int64_t size = 0;  ///< 0 for the outermost, past which no view can reach.
  Size stride;
  std::int64_t least = 0;
  std::int64_t most = 0;
};

/// Adds the axes that one of a view's becomes, the innermost first.
bool add_axes(Value& y, std::span<Digit> digits, Size size, std::int64_t stride) {
  while (true) {
    Digit& digit = *std::ranges::find_if(digits, [&](const Digit& own) { return own.unit <= std::abs(stride); });
    if (stride % digit.unit != 0) return false;
    const std::int64_t step = stride / digit.unit;
    const bool wraps = digit.size != 0 && (size.upper_bound() - 1) * step >= digit.size;
    if (wraps && (digit.size % step != 0 || !always_multiple(size, digit.size / step))) return false;
    const Size count = wraps ? Size(digit.size / step) : size;
    (step < 0 ? digit.least : digit.most) += (count.upper_bound() - 1) * step;
    y.shape.push_back(count);
    y.strides.push_back(digit.stride * step);
    if (!wraps) return true;
    size /= count;
    stride *= digit.size / step;
  }
}

}  // namespace

std::optional<Value> Relocation::moved(const Value& x) const {
  if (runs_.empty() || (runs_.size() == 1 && always_equal(runs_[0].stride, 1))) {
    return Value{
        .tensor = tensor_, .type = x.type, .shape = x.shape, .strides = x.strides, .offset = offset_ + x.offset};
  }
  Value y{.tensor = tensor_, .type = x.type, .offset = offset_};
  // An open offset or stride can only count whole positions of the outermost run.
  std::vector<Digit> digits(runs_.size());
  for (std::size_t index = runs_.size(); index-- > 0;) {
    digits[index].stride = runs_[index].stride;
    if (index == 0) break;
    if (!runs_[index].size.is_fixed()) return std::nullopt;
    digits[index].size = runs_[index].size;
    digits[index - 1].unit = digits[index].unit * digits[index].size;
  }
  const auto outermost = [&](Size distance) { return distance / digits[0].unit * digits[0].stride; };
  if (x.offset.is_fixed()) {
    for (std::int64_t left = x.offset; Digit& digit : digits) {
      digit.least = digit.most = left / digit.unit;
      y.offset += digit.least * digit.stride;
      left %= digit.unit;
    }
  } else {
    if (!always_multiple(x.offset, digits[0].unit)) return std::nullopt;
    y.offset += outermost(x.offset);
  }
  for (std::size_t axis = x.shape.size(); axis-- > 0;) {
    const Size stride = x.shape[axis].upper_bound() <= 1 ? Size(0) : x.strides[axis];
    if (always_multiple(stride, digits[0].unit)) {
      y.shape.push_back(x.shape[axis]);
      y.strides.push_back(outermost(stride));
    } else if (!stride.is_fixed() || !add_axes(y, digits, x.shape[axis], stride)) {
      return std::nullopt;
    }
  }
  const auto carries = [](const Digit& digit) {
    return digit.size != 0 && (digit.least < 0 || digit.most >= digit.size);
  };
  if (std::ranges::any_of(digits, carries)) return std::nullopt;
  std::ranges::reverse(y.shape);
  std::ranges::reverse(y.strides);
  return y;
}

bool Relocation::move_in_shape(Value& x) const {
  std::optional<Value> y = moved(x);
  if (y && y->rank() != x.rank()) y = reshape_view(*y, x.shape);
  if (y) x = *y;
  return y.has_value();
}

bool Relocation::move(Operation& operation, TensorId tensor) const {
  const auto keeping_shape = [&](Value& x) { return x.tensor != tensor || move_in_shape(x); };
  const auto in_any_shape = [&](Value& x) {
    if (keeping_shape(x)) return true;
    const std::optional<Value> y = moved(x);
    if (y) x = *y;
    return y.has_value();
  };
  const bool outputs_follow = operation.outputs.size() == 1 ? in_any_shape(operation.outputs[0])
                                                            : std::ranges::all_of(operation.outputs, keeping_shape);
  return outputs_follow && std::ranges::all_of(operation.inputs, keeping_shape) &&
         std::ranges::all_of(operation.epilogue.operands, in_any_shape);
}

void Relocation::move_observed(Program& program, TensorId tensor) const {
  if (!program.observed) return;
  for (auto named = program.observed->begin(); named != program.observed->end();) {
    const bool follows = named->second.tensor != tensor || move_in_shape(named->second);
    named = follows ? std::next(named) : program.observed->erase(named);
  }
}

}  // namespace hekla

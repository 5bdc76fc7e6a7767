#include "ops/gather/gather.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/execution/split_axes.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace hekla {
namespace {

/// result[outer, pick, inner] = table[outer, indices[outer, pick, inner], inner]
class Gather final : public Primitive {
 public:
  Gather(const Value& table, const Value& indices, std::int64_t axis, std::shared_ptr<const Shape> known)
      : outer_(table.count(0, axis)),
        choices_(table.shape[axis]),
        inner_(table.count(axis + 1, table.rank())),
        picks_(indices.count() / std::max<Size>(outer_ * inner_, 1)),
        held_(choices_),
        known_(std::move(known)) {}

  [[nodiscard]] std::string describe() const override {
    return formatted("gather {}x{}x{} from {}", outer_, picks_, inner_, choices_);
  }
  [[nodiscard]] bool moves_elements() const override { return true; }
  [[nodiscard]] bool takes_extra_binding() const override { return true; }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Integers indices = integers_of(inputs[1]);
    const std::int64_t choices = choices_;
    const std::int64_t inner = inner_;
    const std::int64_t picks = picks_;
    const std::int64_t held = held_;
    if ((indices < -choices).any() || (indices >= choices).any()) throw Error(range_error_message());
    const Tensor table = convert(inputs[0], in_whole_bytes(inputs[0].type()));
    const std::size_t size = size_of(table.type());
    std::vector<std::byte> bytes(indices.size() * size);
    for (std::int64_t place = 0; place < indices.size(); ++place) {
      const std::int64_t row = place / (picks * inner) * held + (indices[place] + choices) % choices - first_held_;
      std::memcpy(&bytes[place * size], &table.bytes()[(row * inner + place % inner) * size], size);
    }
    return {convert(Tensor::of(table.type(), operation.outputs[0].shape, std::move(bytes)), inputs[0].type())};
  }

  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& /*operation*/) const override {
    // Each operand is given the elements within one position of the axis, or 0 if it has no such axis.
    const auto along = [this](Size Gather::* axis, std::int64_t table, std::int64_t indices) {
      return [=, this](Operation& part, std::int64_t first, std::int64_t count) {
        const auto narrowed = std::make_shared<Gather>(*this);
        (*narrowed).*axis = count;
        if (axis == &Gather::held_) narrowed->first_held_ += first;
        if (axis == &Gather::picks_ && known_) narrowed->keep_picked(part.inputs[0], first);
        part.primitive = narrowed;
        return (table == 0 || narrow_axis(part.inputs[0], this->*axis, table, first, count)) &&
               (indices == 0 || narrow_axis(part.inputs[1], this->*axis, indices, first, count));
      };
    };
    return {{outer_, picks_ * inner_, along(&Gather::outer_, held_ * inner_, picks_ * inner_)},
            {picks_, inner_, along(&Gather::picks_, 0, inner_)},
            {inner_, 1, along(&Gather::inner_, 1, 1)},
            {held_, 0, along(&Gather::held_, inner_, 0)}};
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Value& indices = operation.inputs[1];
    const Runs runs = runs_of(indices);
    const bool shares = !runs.empty() && runs.back().stride == 0;
    const std::int64_t sharing = shares ? lanes_for(inner_, lanes_for(runs.back().size, 16)) : 1;
    const std::int64_t lanes = streaming_lanes(encoder, operation, sharing);
    Kernel kernel = encoder.kernel("gather.comp");
    kernel.read("table", operation.inputs[0], {outer_, held_, inner_}, lanes);
    kernel.read("indices", indices, {outer_, picks_, inner_});
    kernel.result(operation, {outer_, picks_, inner_}, lanes);
    kernel.pass("CHOICES", choices_);
    if (held_ < choices_) {
      kernel.pass("FIRST_HELD", first_held_);
      kernel.pass("HELD", held_);
    }
    kernel.pass("PICKS", picks_);
    kernel.pass("INNER", inner_);
    kernel.count_unread(operation.inputs[0], std::max<std::int64_t>(held_.upper_bound() - picks_.upper_bound(), 0) *
                                                 (outer_ * inner_).upper_bound());
    encoder.add_error_flag(kernel, range_error_message());
    encoder.dispatch_items(std::move(kernel), indices.count() / lanes);
  }

 private:
  /// For a part whose picks begin `first` later: narrows its table to what they choose.
  void keep_picked(Value& table, std::int64_t first) {
    first_pick_ += first;
    const auto [least, most] = std::ranges::minmax(std::span(*known_).subspan(first_pick_, picks_));
    const std::int64_t start = std::max(least, first_held_);
    const std::int64_t end = std::min<std::int64_t>(most + 1, first_held_ + held_);
    if (start >= end || !narrow_axis(table, held_, inner_, start - first_held_, end - start)) return;
    first_held_ = start;
    held_ = end - start;
  }

  [[nodiscard]] std::string range_error_message() const {
    return choices_.is_fixed() ? formatted("an index is out of range for an axis of size {}", choices_)
                               : "an index is out of range for its axis";
  }

  Size outer_;
  Size choices_;
  Size inner_;
  Size picks_;
  /// The choices that the table holds. If it is a part, the elements that pick others are left to the other parts.
  std::int64_t first_held_ = 0;
  Size held_;
  /// If set, the indices are this list from `first_pick_` on, all in range: as those of a mirrored border are.
  std::shared_ptr<const Shape> known_;
  std::int64_t first_pick_ = 0;
};

/// `indices` has the shape of the result.
Value emit_gather(Builder& b, const Value& table, const Value& indices, std::int64_t axis,
                  std::shared_ptr<const Shape> known = nullptr) {
  if (indices.type != DataType::int64 && indices.type != DataType::int32) {
    fail("indices must be int32 or int64, not {}", name_of(indices.type));
  }
  if (table.count() == 0 && indices.count() > 0) {
    // A loop over the rows of an empty tensor still has rows of some shape.
    if (b.lowering().is_dry_run) return b.filled(indices.shape, 0, table.type);
    fail("an index is out of range for an axis of size 0");
  }
  return b.emit(std::make_shared<Gather>(table, indices, axis, std::move(known)), {table, indices}, table.type,
                indices.shape);
}

/// The indices, if they are a known list that is no longer than a picture's side, and all from 0 up to `choices`.
std::shared_ptr<const Shape> known_list(Builder& b, const Value& indices, Size choices) {
  constexpr std::int64_t longest = 1 << 17;
  if (indices.rank() != 1 || !is_signed_integer(indices.type) || !b.program().is_known(indices) ||
      !choices.is_fixed() || b.program().slot(indices.tensor).count.upper_bound() > longest ||
      indices.count() > longest)
    return nullptr;
  auto list = std::make_shared<const Shape>(b.integers(indices));
  return std::ranges::all_of(*list, [&](std::int64_t index) { return index >= 0 && index < choices; }) ? list : nullptr;
}

/// The gather as a view, if its indices are known, in range and evenly spaced, as the positions of tokens are.
std::optional<Value> evenly_spaced(Builder& b, const Value& table, const Value& indices, std::int64_t axis) {
  const Slot& slot = b.program().slot(indices.tensor);
  if (!slot.is_folded() || slot.count > small_constant || indices.count() == 0 || !is_signed_integer(indices.type)) {
    return std::nullopt;
  }
  const Value distinct = unbroadcast(indices);
  // Of a list with an open length, the longest is looked at.
  Value longest = distinct;
  longest.shape = upper_bounds(distinct.shape);
  const bool is_list = is_fixed(distinct) || runs_of(distinct).size() == 1;
  if (!is_list || !is_fixed(longest) || reach_of(longest).first < 0 || reach_of(longest).second >= slot.count)
    return std::nullopt;
  const Shape list = b.integers(longest);
  const auto [least, most] = std::ranges::minmax(list);
  if (least < 0 || most >= table.shape[axis]) return std::nullopt;
  const std::int64_t step = list.size() > 1 ? list[1] - list[0] : 0;
  const auto uneven = [&](std::int64_t index, std::int64_t next) { return next - index != step; };
  if (std::ranges::adjacent_find(list, uneven) != list.end()) return std::nullopt;

  Value y = pick(table, axis, list[0]);
  Sizes strides = broadcast(dense_view(0, y.type, distinct.shape), indices.shape).strides;
  for (Size& stride : strides) stride *= step * table.strides[axis];
  y.shape.insert(y.shape.begin() + axis, indices.shape.begin(), indices.shape.end());
  y.strides.insert(y.strides.begin() + axis, strides.begin(), strides.end());
  return y;
}

}  // namespace

Value gather(Builder& b, const Value& table, const Value& indices, std::int64_t axis) {
  axis = table.axis(axis);
  if (indices.rank() == 0 && b.known_number(indices)) {
    const std::int64_t index = b.integer(indices);
    const Size size = table.shape[axis];
    if (index < -size || index >= size) fail("the index {} is out of range for an axis of size {}", index, size);
    return pick(table, axis, index < 0 ? index + size : Size(index));
  }
  if (std::optional<Value> view = evenly_spaced(b, table, indices, axis)) return *std::move(view);
  // A single axis of indices keeps the table's layout.
  const Shape order = indices.rank() == 1 ? memory_order(table) : axes_between(0, table.rank());
  const Value ordered = permute(table, order);
  const std::int64_t place = std::ranges::find(order, axis) - order.begin();
  Sizes shape = ordered.shape;
  shape.insert(shape.erase(shape.begin() + place), indices.shape.begin(), indices.shape.end());
  const Value y = emit_gather(b, ordered, broadcast(ending_at(indices, ordered, place), shape), place,
                              known_list(b, indices, table.shape[axis]));
  return indices.rank() == 1 ? unpermute(y, order) : y;
}

Value gather_elements(Builder& b, const Value& table, const Value& indices, std::int64_t axis) {
  axis = table.axis(axis);
  if (indices.rank() != table.rank()) fail("the indices have rank {}, and the data {}", indices.rank(), table.rank());
  Value part = table;
  for (std::int64_t other = 0; other < table.rank(); ++other) {
    if (other != axis) part = slice(part, other, 0, indices.shape[other]);
  }
  return emit_gather(b, part, indices, axis);
}

}  // namespace hekla

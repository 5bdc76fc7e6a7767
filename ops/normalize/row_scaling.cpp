#include "ops/normalize/row_scaling.hpp"

#include <algorithm>

#include "backend/execution/split_axes.hpp"
#include "ops/rows.hpp"

namespace hekla {
namespace {

/// The floats in which one piece's statistics are stored.
constexpr std::int64_t statistic_floats = 4;

/// One of `bands` stretches of the length, as an operation and its division.
std::pair<Operation, SplitRows> band_of(Operation operation, const SplitRows& rows, std::int64_t band,
                                        std::int64_t bands) {
  if (bands == 1) return {std::move(operation), rows};
  const std::int64_t length = rows.layout().length;
  const std::int64_t first = length * band / bands;
  const std::int64_t count = length * (band + 1) / bands - first;
  const auto narrow = [&](Value& x) {
    if (!narrow_axis(x, length, rows.layout().channels(), first, count))
      throw TooManyBindings("its rows take more bindings than the device has");
  };
  for (Values* const values : {&operation.inputs, &operation.outputs, &operation.epilogue.operands})
    std::ranges::for_each(*values, narrow);
  return {std::move(operation), rows.with_length(count)};
}

/// Whether `encode` has found enough bindings. If not, it leaves nothing behind.
bool finds_bindings(Encoder& encoder, const std::function<void()>& encode) {
  const Encoder::Mark start = encoder.mark();
  try {
    encode();
    return true;
  } catch (const TooManyBindings&) {
    encoder.go_back(start);
    return false;
  }
}

}  // namespace

std::vector<Tensor> RowScaling::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  Reals x = reals_of(inputs[0]);
  const std::int64_t length = layout_.length;
  const std::int64_t groups = layout_.groups;
  const std::int64_t channels = layout_.channels();
  for (std::int64_t index = 0; index < layout_.rows(); ++index) {
    Eigen::Map<Eigen::ArrayXXd, 0, Eigen::OuterStride<>> elements(
        &x[index / groups * length * channels + index % groups * layout_.width], layout_.width, length,
        Eigen::OuterStride<>(channels));
    Reals row = elements.reshaped();
    scale(row);
    elements = row.reshaped(layout_.width, length);
  }
  return {make_tensor(inputs[0].type(), operation.outputs[0].shape, x)};
}

std::vector<SplitAxis> RowScaling::split_axes(const Operation& operation) const {
  return split_axes_between_rows(operation, layout_.outer, [this](std::int64_t outer) {
    return with_layout({outer, layout_.length, layout_.groups, layout_.width});
  });
}

void RowScaling::encode(Encoder& encoder, const Operation& operation) const {
  const Value& x = operation.inputs[0];
  if (layout_.is_plain()) {
    if (const RowGroups row_groups(encoder, x, layout_.outer, layout_.length); row_groups.can_hold()) {
      Kernel held = kernel(encoder, true);
      held.result(operation, {layout_.outer, layout_.length}, row_groups.lanes());
      row_groups.hold(held);
      // Few rows take as long as their waits for memory, and have registers to spare.
      if (layout_.outer.upper_bound() <= 16 * std::int64_t{encoder.capabilities().compute_units} &&
          operation.epilogue.operands.size() <= 3)
        held.define_flag("EARLY", true);
      row_groups.dispatch(encoder, std::move(held));
      return;
    }
  }
  // Pieces take a binding more than whole rows do, and bands take fewer where a tensor has several pages.
  const SplitRows split(encoder, x, layout_);
  if (split.pieces() > 1 && finds_bindings(encoder, [&] { encode_pieces(encoder, operation, split, 1); })) return;
  const auto whole = [&] { encode_whole(encoder, operation, SplitRows(encoder, x, layout_, true)); };
  if (layout_.outer.upper_bound() > 1) {
    whole();
  } else if (!finds_bindings(encoder, whole)) {
    const std::uint64_t pages = divide_up(size_of(DataType::float32, x.count()), page_bytes(encoder.capabilities()));
    encode_pieces(encoder, operation, split, std::min<std::int64_t>(2 * pages, split.layout().length));
  }
}

void RowScaling::encode_whole(Encoder& encoder, const Operation& operation, const SplitRows& rows) const {
  Kernel scaling = kernel(encoder, false);
  scaling.define_flag("GATHERS", false);
  scaling.result(operation, rows.extents(), rows.lanes());
  rows.dispatch(encoder, std::move(scaling), operation.inputs[0], "whole rows");
}

void RowScaling::encode_pieces(Encoder& encoder, const Operation& operation, const SplitRows& rows,
                               std::int64_t bands) const {
  const Value partials = encoder.scratch(DataType::float32, {layout_.rows(), bands * rows.pieces(), statistic_floats});
  Sizes stored = rows.partial_extents();
  stored.push_back(statistic_floats);
  for (std::int64_t band = 0; band < bands; ++band) {
    const auto [part, own] = band_of(operation, rows, band, bands);
    Kernel gathering = kernel(encoder, false);
    gathering.define_flag("GATHERS", true);
    gathering.write("partials", rows.as_stored(slice(partials, 1, band * rows.pieces(), rows.pieces())), stored,
                    statistic_floats);
    own.dispatch(encoder, std::move(gathering), part.inputs[0], "statistics");
  }
  for (std::int64_t band = 0; band < bands; ++band) {
    const auto [part, own] = band_of(operation, rows, band, bands);
    Kernel scaling = kernel(encoder, false);
    scaling.define_flag("GATHERS", false);
    scaling.read("partials", partials, partials.shape, statistic_floats);
    scaling.pass("PIECES", partials.size(1));
    scaling.pass("GROUPS", layout_.groups);
    scaling.pass("WIDTH", rows.layout().width);
    scaling.result(part, own.extents(), own.lanes());
    own.dispatch(encoder, std::move(scaling), part.inputs[0], "scaling");
  }
}

Value scale_rows(Builder& b, const Value& x, const Shape& axes,
                 const std::function<std::shared_ptr<const Primitive>(const RowLayout&)>& make) {
  require_float(x);
  Shape order = memory_order(x);
  std::vector<bool> in_row(order.size());
  for (const std::int64_t axis : axes) in_row[std::ranges::find(order, x.axis(axis)) - order.begin()] = true;
  std::optional<RowLayout> layout = RowLayout::of(permute(x, order).shape, in_row);
  if (!layout) {
    const Rows matrix(x, axes);
    order = matrix.order;
    layout = {.outer = matrix.rows, .length = matrix.columns};
  }
  const Value ordered = permute(x, order);
  return unpermute(b.emit(make(*layout), {ordered}, x.type, ordered.shape), order);
}

}  // namespace hekla

#include "ops/sample/resample.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/execution/split_axes.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/sample/taps.hpp"

namespace hekla {
namespace {

/// The taps of a bicubic filter. More are cheaper one axis at a time.
constexpr std::int64_t most_taps_together = 16;

/// Filters the rows and the columns of images [outer, row, column, inner]. The second input is the int32 table of
/// shaders/resample.comp.
class Resample final : public Primitive {
 public:
  struct Axis {
    std::int64_t input = 1;
    std::int64_t output = 1;
    std::int64_t taps = 1;
    std::int64_t first_entry = 0;
    /// The position in the table's terms at which the input begins.
    std::int64_t first_input = 0;
  };

  Resample(Size outer, Axis rows, Axis columns, Size inner, std::shared_ptr<const Shape> table)
      : outer_(outer), rows_(rows), columns_(columns), inner_(inner), table_(std::move(table)) {}

  [[nodiscard]] std::string describe() const override {
    return formatted("resample {}x{}x{}x{} to {}x{} by {}x{} taps", outer_, rows_.input, columns_.input, inner_,
                     rows_.output, columns_.output, rows_.taps, columns_.taps);
  }
  [[nodiscard]] InputUse use_of(std::size_t input) const override {
    return input == 0 ? InputUse::moved : InputUse::bias;
  }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Integers table = integers_of(inputs[1]);
    const Reals by_rows = filtered(reals_of(inputs[0]), table, rows_, columns_.input * inner_);
    return {
        make_tensor(operation.outputs[0].type, operation.outputs[0].shape, filtered(by_rows, table, columns_, inner_))};
  }

  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override {
    const std::int64_t each = operation.outputs[0].count() / outer_;
    const auto band = [this](Operation& part, std::int64_t first, std::int64_t count) {
      const std::int64_t first_entry = rows_.first_entry + first * rows_.taps;
      const auto position = [this](std::int64_t entry) { return (*table_)[2 * entry]; };
      const auto [least, most] = std::ranges::minmax(std::views::iota(first_entry, first_entry + count * rows_.taps) |
                                                     std::views::transform(position));
      Axis rows{most + 1 - least, count, rows_.taps, first_entry, least};
      if (!narrow_axis(part.inputs[0], rows_.input, columns_.input * inner_, least - rows_.first_input, rows.input)) {
        rows.input = rows_.input;
        rows.first_input = rows_.first_input;
      }
      part.primitive = std::make_shared<Resample>(outer_, rows, columns_, inner_, table_);
      return true;
    };
    std::vector<SplitAxis> split_axes = split_axes_between_rows(operation, outer_, [this](std::int64_t outer) {
      return std::make_shared<Resample>(outer, rows_, columns_, inner_, table_);
    });
    split_axes.push_back({rows_.output, each / rows_.output, band});
    return split_axes;
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const std::int64_t lanes = streaming_lanes(encoder, operation, inner_);
    const Runs written = runs_of(operation.outputs[0]);
    Kernel kernel = encoder.kernel("resample.comp");
    kernel.read("source", operation.inputs[0], {outer_, rows_.input, columns_.input, inner_}, lanes);
    kernel.read("table", operation.inputs[1], operation.inputs[1].shape, 2);
    kernel.result(operation, {outer_, rows_.output, columns_.output, inner_}, lanes);
    kernel.define_flag("COLUMNS_FIRST", !written.empty() && written.back().stride != 1);
    kernel.define("ROW_TAPS", rows_.taps);
    kernel.define("COLUMN_TAPS", columns_.taps);
    if (rows_.first_input == 0) kernel.define("FIRST_ROW", "0");
    if (rows_.first_input != 0) kernel.pass("FIRST_ROW", rows_.first_input);
    kernel.pass("ROW_ENTRIES", rows_.first_entry);
    kernel.pass("COLUMN_ENTRIES", columns_.first_entry);
    kernel.pass("ROWS", rows_.output);
    kernel.pass("COLUMNS", columns_.output);
    kernel.pass("WORDS", inner_ / lanes);
    encoder.dispatch_items(std::move(kernel), operation.outputs[0].count() / lanes);
  }

 private:
  /// `x` is [any, position, inner].
  static Reals filtered(const Reals& x, const Integers& table, const Axis& axis, std::int64_t inner) {
    Reals y = Reals::Zero(x.size() / axis.input * axis.output);
    for (std::int64_t line = 0; line < y.size() / inner; ++line) {
      for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
        const std::int64_t entry = 2 * (axis.first_entry + line % axis.output * axis.taps + tap);
        const double weight = std::bit_cast<float>(static_cast<std::int32_t>(table[entry + 1]));
        const std::int64_t source = line / axis.output * axis.input + table[entry] - axis.first_input;
        if (weight != 0) y.segment(line * inner, inner) += weight * x.segment(source * inner, inner);
      }
    }
    return y;
  }

  Size outer_;
  Axis rows_;
  Axis columns_;
  Size inner_;
  /// The second input's elements, from which a band knows the rows that it reads.
  std::shared_ptr<const Shape> table_;
};

Resample::Axis add_entries(Shape& table, const AxisFilter& filter, std::int64_t input) {
  const Resample::Axis axis{input, filter.samples(), filter.taps, std::ssize(table) / 2};
  for (std::int64_t sample = 0; sample < axis.output; ++sample) {
    for (std::int64_t entry = sample; entry < std::ssize(filter.sources); entry += axis.output) {
      table.insert(table.end(),
                   {filter.sources[entry], std::bit_cast<std::int32_t>(static_cast<float>(filter.weights[entry]))});
    }
  }
  return axis;
}

/// `columns`, if given, is for the axis that follows that of `rows` in memory.
Value resample_together(Builder& b, const Value& x, const AxisFilter& rows, const AxisFilter* columns) {
  const Shape order = memory_order(x);
  const Value ordered = permute(x, order);
  const std::int64_t first = std::ranges::find(order, rows.axis) - order.begin();
  Shape table;
  const Resample::Axis outer = add_entries(table, rows, ordered.shape[first]);
  const Resample::Axis inner =
      columns == nullptr ? add_entries(table, {}, 1) : add_entries(table, *columns, x.shape[columns->axis]);
  Sizes shape = ordered.shape;
  shape[first] = outer.output;
  if (columns != nullptr) shape[first + 1] = inner.output;
  const auto primitive = std::make_shared<Resample>(ordered.count(0, first), outer, inner,
                                                    ordered.count(first + (columns == nullptr ? 1 : 2), x.rank()),
                                                    std::make_shared<const Shape>(table));
  const Value entries = b.reshape(b.constant(table, DataType::int32), {std::ssize(table) / 2, 2});
  return unpermute(b.emit(primitive, {ordered, entries}, DataType::float32, shape), order);
}

/// The kernel computes in floats, and binds at least one sample's taps: in two bindings of the smallest size at most.
bool suits_kernel(const Value& x, const AxisFilter& filter) {
  constexpr std::int64_t most_elements = std::int64_t{1} << 26;
  const std::int64_t reach =
      std::min(x.count().upper_bound(), filter.taps * std::abs(x.strides[filter.axis].upper_bound()));
  return working_type(x.type) == DataType::float32 && reach <= most_elements &&
         std::ssize(filter.sources) <= most_elements / 16;
}

}  // namespace

Value resample(Builder& b, const Value& x, std::span<const AxisFilter> filters) {
  Value y = x;
  while (!filters.empty()) {
    const AxisFilter& filter = filters[0];
    if (!suits_kernel(y, filter)) {
      const Value table = real_table(b, {filter.taps, filter.samples()}, filter.weights, working_type(y.type));
      y = blend(b, gather_taps(b, y, filter.axis, filter.sources, filter.taps), ending_at(table, y, filter.axis),
                filter.axis);
      filters = filters.subspan(1);
      continue;
    }
    if (!is_float(y.type)) y = b.cast(y, DataType::float32);
    const Shape order = memory_order(y);
    const AxisFilter& next = filters[filters.size() > 1 ? 1 : 0];
    const auto apart = std::ranges::find(order, next.axis) - std::ranges::find(order, filter.axis);
    const bool together =
        std::abs(apart) == 1 && filter.taps * next.taps <= most_taps_together && suits_kernel(y, next);
    if (together) {
      y = apart > 0 ? resample_together(b, y, filter, &next) : resample_together(b, y, next, &filter);
    } else {
      y = resample_together(b, y, filter, nullptr);
    }
    filters = filters.subspan(together ? 2 : 1);
  }
  return y;
}

}  // namespace hekla

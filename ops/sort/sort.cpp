#include "ops/sort/sort.hpp"

#include <algorithm>
#include <cmath>

#include "backend/base/formatted.hpp"
#include "backend/execution/encoder.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/gather/indexing.hpp"

namespace hekla {
namespace {

// Merging more runs at once takes fewer dispatches, but more searches for each element.
constexpr std::int64_t ways = 4;

/// One pass of a merge sort. The inputs are rows of keys, and for each row positions in it, as sorted runs of which
/// only the last may be short. Every `ways` runs become one, and only its first `merged` entries are kept.
class Merge final : public Primitive {
 public:
  Merge(const Value& keys, const Value& order, std::int64_t run, std::int64_t merged, Direction direction)
      : rows_(keys.count(0, keys.rank() - 1)),
        columns_(keys.size(-1)),
        entries_(order.size(-1)),
        run_(run),
        merged_(merged),
        descending_(direction == Direction::descending) {}

  /// The entries in a row of the result.
  [[nodiscard]] std::int64_t kept() const {
    return entries_ / (run_ * ways) * merged_ + std::min(entries_ % (run_ * ways), merged_);
  }

  [[nodiscard]] std::string describe() const override {
    return formatted("merge {} {}x{}, runs of {} to {}", descending_ ? "down" : "up", rows_, entries_, run_, merged_);
  }

  [[nodiscard]] Doubles doubles() const override { return Doubles::computed; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Tensor& keys = inputs[0];
    const Integers order = integers_of(inputs[1]);
    const Integers merged = is_float(keys.type())             ? merge(reals_of(keys).data(), order)
                            : keys.type() == DataType::uint64 ? merge(keys.values<std::uint64_t>().data(), order)
                                                              : merge(integers_of(keys).data(), order);
    return {make_tensor(DataType::int32, operation.outputs[0].shape, merged)};
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    Kernel kernel = encoder.kernel("merge.comp");
    kernel.read("keys", operation.inputs[0], {rows_, columns_});
    kernel.read("order", operation.inputs[1], {rows_, entries_});
    kernel.result(operation, {rows_, kept()});
    kernel.define("WAYS", ways);
    kernel.pass("DESCENDING", descending_ ? 1 : 0);
    kernel.pass("ENTRIES", entries_);
    kernel.pass("RUN", run_);
    kernel.pass("MERGED", merged_);
    encoder.dispatch_items(std::move(kernel), rows_ * entries_);
  }

 private:
  template <class Key>
  Integers merge(const Key* keys, Integers order) const {
    const auto is_below = [](Key a, Key b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
    const auto precedes = [&](Key a, Key b) { return descending_ ? is_below(b, a) : is_below(a, b); };
    Integers result(rows_ * kept());
    std::int64_t* next = result.data();
    for (std::int64_t row = 0; row < rows_; ++row) {
      for (std::int64_t first = 0; first < entries_; first += run_ * ways) {
        const std::span<std::int64_t> group(&order[row * entries_ + first], std::min(run_ * ways, entries_ - first));
        std::ranges::stable_sort(group, precedes, [&](std::int64_t column) { return keys[row * columns_ + column]; });
        next = std::copy_n(group.begin(), std::min<std::int64_t>(merged_, std::ssize(group)), next);
      }
    }
    return result;
  }

  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t entries_;
  std::int64_t run_;
  std::int64_t merged_;
  bool descending_;
};

}  // namespace

Value sorted_positions(Builder& b, const Value& x, std::int64_t axis, std::int64_t count, Direction direction) {
  if (count < 0 || count > x.size(axis)) fail("an axis of size {} has no {} elements", x.size(axis), count);
  const Value keys = move_axis(x, axis, -1);
  Value order = broadcast(positions_along(b, keys, -1), keys.shape);
  if (count == 0) order = slice(order, -1, 0, 0);
  for (std::int64_t run = 1; run < order.size(-1);) {
    const std::int64_t merged = std::min(run * ways, count);
    const auto pass = std::make_shared<Merge>(keys, order, run, merged, direction);
    Shape shape = order.shape;
    shape.back() = pass->kept();
    order = b.emit(pass, {keys, order}, DataType::int32, shape);
    run = merged;
  }
  return move_axis(order, -1, axis);
}

}  // namespace hekla

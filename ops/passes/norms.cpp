#include <algorithm>

#include "ops/normalize/normalize.hpp"
#include "ops/passes/match.hpp"
#include "ops/passes/passes.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

/// A mean over each row, with the axes of a row last.
struct RowMean {
  Value matrix;
  Size rows;
  Size columns;
};

/// Follows a written-out norm backwards from its last division.
class NormMatcher {
 public:
  explicit NormMatcher(const Program& program) : program_(program) {}

  /// The operation that can take the place of `last`.
  [[nodiscard]] std::optional<Operation> match(const Operation& last) const {
    if (std::ranges::none_of(last.epilogue.operands, [&](const Value& x) { return may_be_root(x); }))
      return std::nullopt;
    const std::optional<Application> step = application_of(&last);
    if (!step || last.outputs[0].type == DataType::float64) return std::nullopt;
    if (step->function == Function::div) return scaled_by_root(last, step->first.value, step->second.value, false);
    if (step->function != Function::mul) return std::nullopt;
    if (auto found = scaled_by_root(last, step->first.value, step->second.value, true)) return found;
    return scaled_by_root(last, step->second.value, step->first.value, true);
  }

 private:
  using Found = std::optional<Value>;

  /// A quick test that most operations fail.
  [[nodiscard]] bool may_be_root(const Value& x) const {
    const Operation* const producer = program_.producer(x);
    if (producer == nullptr || producer->epilogue.terms.empty()) return false;
    const Function function = producer->epilogue.terms.back().function;
    return function == Function::sqrt || (function == Function::div && producer->epilogue.operands.size() == 1);
  }

  [[nodiscard]] std::optional<Application> made_by(Function function, const Found& x) const {
    const auto step = application_of(whole_producer(program_, x));
    return step && step->function == function ? step : std::nullopt;
  }

  [[nodiscard]] std::optional<RowMean> mean_behind(const Found& x) const {
    const Operation* const operation = whole_producer(program_, x);
    const Reduce* const reduce = operation == nullptr ? nullptr : operation->as<Reduce>();
    if (reduce == nullptr || reduce->kind() != Reduction::mean) return std::nullopt;
    return RowMean{operation->inputs[0], reduce->rows(), reduce->columns()};
  }

  /// The whole of the tensor that `spread` repeats.
  [[nodiscard]] Found compact(const Found& spread) const {
    if (!spread) return std::nullopt;
    return dense_view(spread->tensor, spread->type, {program_.slot(spread->tensor).count});
  }

  /// Whether `spread` holds, beside each element of `x`, the result for the row of `mean` that the element is in.
  static bool pairs_up(const Value& x, const Value& spread, const RowMean& mean) {
    const Value repeated{.tensor = spread.tensor, .shape = {mean.rows, mean.columns}, .strides = {1, 0}};
    const Shape order = rows_first(spread);
    return x.shape == spread.shape && same_elements(permute(x, order), mean.matrix) &&
           same_elements(permute(spread, order), repeated);
  }

  /// The axes along which `spread` varies, then those along which it repeats.
  static Shape rows_first(const Value& spread) {
    Shape order = axes_between(0, spread.rank());
    std::ranges::stable_partition(order, [&](std::int64_t axis) { return spread.strides[axis] != 0; });
    return order;
  }

  [[nodiscard]] std::optional<Operation> scaled_by_root(const Operation& last, const Found& x, const Found& spread,
                                                        bool reciprocal) const {
    if (!x || !spread) return std::nullopt;
    Found root = compact(spread);
    if (reciprocal) {
      const auto inverse = made_by(Function::div, root);
      if (!inverse || inverse->first.value || inverse->first.number != 1) return std::nullopt;
      root = inverse->second.value;
    }
    const auto sqrt = made_by(Function::sqrt, root);
    auto sum = sqrt ? made_by(Function::add, sqrt->first.value) : std::nullopt;
    if (sum && sum->second.value) std::swap(sum->first, sum->second);
    if (!sum || sum->second.value) return std::nullopt;
    std::optional<RowMean> mean = mean_behind(sum->first.value);
    if (!mean) return std::nullopt;

    // The squares lie in memory as their operand does, so the mean's view of them is also a view of that.
    const Operation* const squaring = program_.producer(mean->matrix);
    const auto square = application_of(squaring);
    if (!square || square->function != Function::mul || squaring->epilogue.operands.size() != 1 ||
        !square->first.value || !square->second.value || !program_.is_whole(*square->first.value)) {
      return std::nullopt;
    }
    mean->matrix.tensor = square->first.value->tensor;
    if (!pairs_up(*x, *spread, *mean) || last.outputs[0].shape != x->shape) return std::nullopt;

    const Found uncentred = before_centring(*mean);
    const Shape order = rows_first(*spread);
    Operation norm{.inputs = {uncentred.value_or(mean->matrix)},
                   .outputs = {permute(last.outputs[0], order)},
                   .sources = last.sources};
    RowLayout layout{.outer = mean->rows, .length = mean->columns};
    // In the order of the result's memory if possible, so that it can take an epilogue.
    std::vector<bool> in_row;
    for (const Size& stride : spread->strides) in_row.push_back(stride == 0);
    const Found source = reshape_view(norm.inputs[0], norm.outputs[0].shape);
    if (const std::optional<RowLayout> stored = RowLayout::of(x->shape, in_row); stored && source) {
      layout = *stored;
      norm.inputs = {unpermute(*source, order)};
      norm.outputs = last.outputs;
    }
    norm.primitive = std::make_shared<Normalize>(layout, uncentred.has_value(), sum->second.number);
    return norm;
  }

  /// The matrix that `centred` is, less its rows' means.
  [[nodiscard]] Found before_centring(const RowMean& centred) const {
    const Operation* const subtraction = program_.producer(centred.matrix);
    const auto step = application_of(subtraction);
    if (!step || step->function != Function::sub || !step->first.value || !step->second.value) return std::nullopt;
    const std::optional<RowMean> mean = mean_behind(compact(step->second.value));
    const bool same_rows = mean && mean->columns == centred.columns &&
                           pairs_up(*step->first.value, *step->second.value, *mean) &&
                           pairs_up(subtraction->outputs[0], *step->second.value, centred);
    return same_rows ? Found(mean->matrix) : std::nullopt;
  }

  const Program& program_;
};

}  // namespace

void recognize_norms(Program& program, const Capabilities& /*capabilities*/) {
  const NormMatcher matcher(program);
  for (const std::size_t index : program.live_operations()) {
    if (std::optional<Operation> norm = matcher.match(program.operation(index)))
      program.operation(index) = *std::move(norm);
  }
}

}  // namespace hekla

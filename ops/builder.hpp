#pragma once

#include <utility>
#include <variant>

#include "backend/execution/call.hpp"
#include "backend/execution/lowering_state.hpp"
#include "backend/execution/program.hpp"

namespace hekla {

/// A value, or a number that takes the type of the values beside it.
using Operand = std::variant<Value, double>;

/// What rules and passes add operations with. It works out the shapes of results, and refuses operands that do not
/// fit. Views cost nothing and need no builder: see backend/execution/value.hpp.
///
/// Members are defined beside their primitives: in elementwise/elementwise.cpp, raster/raster.cpp and
/// shape/size_tensors.cpp.
class Builder {
 public:
  /// For a pass.
  explicit Builder(Program& program) : program_(program) {}
  /// For a rule.
  explicit Builder(Lowering& lowering) : program_(lowering.program), lowering_(&lowering) {}

  [[nodiscard]] Program& program() const { return program_; }
  [[nodiscard]] Lowering& lowering() const { return *lowering_; }

  /// Applies a primitive that has one output.
  Value emit(std::shared_ptr<const Primitive> primitive, Values inputs, DataType type, const Sizes& shape);

  /// Makes the node that is being lowered compute in fp32 under any precision. Only for a method that amplifies
  /// rounding: the precision analysis finds coordinates, squares and the like by itself.
  void keep_node_in_fp32() { program_.fp32_nodes.insert(lowering_->source()); }

  // Constants

  Value constant(const Tensor& tensor) { return program_.add_constant(tensor); }
  Value filled(const Sizes& shape, double value, DataType type);
  /// A list, of rank 1.
  Value constant(const Shape& values, DataType type = DataType::int64);
  /// A list of sizes, and one of rank 0. Kernels get them as parameters, so they pin nothing.
  Value size_list(const Sizes& sizes, DataType type = DataType::int64);
  Value number(Size size, DataType type) { return pick(size_list({size}, type), 0, 0); }
  /// 0, 1, 2, … below `count`. With an open size that is a view of a table as long as its upper bound.
  Value iota(Size count, DataType type = DataType::int64);

  // The elements of a value that decides a shape. A graph input that is read this way joins the plan's key; a
  // computed value cuts the plan into segments.

  Shape integers(const Value& x);
  /// Like `integers`, but elements that are computed from open sizes stay formulas.
  Sizes sizes(const Value& x);
  std::vector<double> reals(const Value& x);
  /// Throws unless `x` has one element.
  std::int64_t integer(const Value& x);
  double real(const Value& x);
  /// The number that `x` repeats, if that is known already.
  std::optional<double> known_number(const Value& x);

  /// `x`, as a plain constant or a `size_list` if it is a few integers that are computed from open sizes.
  Value as_sizes(const Value& x);

  // Moving elements

  /// A view where strides allow it, and otherwise a copy.
  Value reshape(const Value& x, const Sizes& shape);
  /// The same elements, as the whole of a tensor in row-major order.
  Value contiguous(const Value& x);
  /// A new tensor for `copy` to fill, laid out in memory as `like` is.
  Value blank(const Value& like, const Sizes& shape);
  /// Each element of a blank is written exactly once, and before any is read.
  void copy(const Value& from, const Value& to);
  Value concat(std::span<const Value> parts, std::int64_t axis);
  /// Joins values of one shape along a new axis.
  Value stack(Values parts, std::int64_t axis);
  /// Adds elements of `filler` before and after each axis. Negative amounts take elements away.
  Value pad(const Value& x, const Sizes& before, const Sizes& after, const Value& filler);

  // Arithmetic, with broadcasting

  Value apply(Function function, std::initializer_list<Operand> operands);
  /// For a rule's own purposes. If it narrows a float64, the model is refused unless the precision allows that.
  Value cast(const Value& x, DataType type);
  /// A cast that the model or its operator's definition asks for.
  Value cast_as_asked(const Value& x, DataType type);
  /// The nearest whole number of float32 `steps` from a zero point, saturated to its type: an integer of up to 16 bits.
  /// NaN gives the lowest.
  Value quantize(const Value& steps, const Value& zero_point);
  Value select(const Value& condition, const Operand& a, const Operand& b);
  Value add(const Operand& a, const Operand& b) { return apply(Function::add, {a, b}); }
  Value sub(const Operand& a, const Operand& b) { return apply(Function::sub, {a, b}); }
  Value mul(const Operand& a, const Operand& b) { return apply(Function::mul, {a, b}); }
  Value div(const Operand& a, const Operand& b) { return apply(Function::div, {a, b}); }
  Value min(const Operand& a, const Operand& b) { return apply(Function::min, {a, b}); }
  Value max(const Operand& a, const Operand& b) { return apply(Function::max, {a, b}); }
  Value clamp(const Value& x, const Operand& low, const Operand& high) { return min(max(x, low), high); }
  Value equal(const Operand& a, const Operand& b) { return apply(Function::equal, {a, b}); }
  Value less(const Operand& a, const Operand& b) { return apply(Function::less, {a, b}); }
  Value less_equal(const Operand& a, const Operand& b) { return apply(Function::less_equal, {a, b}); }
  Value both(const Value& a, const Value& b) { return apply(Function::bit_and, {a, b}); }
  Value either(const Value& a, const Value& b) { return apply(Function::bit_or, {a, b}); }
  Value negation(const Value& truth) { return equal(truth, 0.0); }
  Value neg(const Value& x) { return apply(Function::neg, {x}); }
  Value abs(const Value& x) { return apply(Function::abs, {x}); }
  Value floor(const Value& x) { return apply(Function::floor, {x}); }
  /// To the nearest whole number, with ties to even.
  Value round(const Value& x) { return apply(Function::round, {x}); }
  Value sqrt(const Value& x) { return apply(Function::sqrt, {x}); }
  Value exp(const Value& x) { return apply(Function::exp, {x}); }
  Value log(const Value& x) { return apply(Function::log, {x}); }
  Value tanh(const Value& x) { return apply(Function::tanh, {x}); }
  Value sigmoid(const Value& x) { return apply(Function::sigmoid, {x}); }

 private:
  [[nodiscard]] bool is_known_number(const Value& x) const;
  [[nodiscard]] bool is_one_size(const Value& x) const;
  Tensor value_of(const Value& x) { return lowering_ == nullptr ? program_.value_of(x) : lowering_->value_of(x); }
  Term literal(const Operand& operand, DataType type);
  Value elementwise(Function function, std::span<const Operand> operands, DataType number_type, DataType type);

  Program& program_;
  Lowering* lowering_ = nullptr;
};

/// The floats in which a rule computes with elements of `type`: float32, or float64 where that would lose some.
DataType working_type(DataType type);

/// Throws unless `x` holds floats.
void require_float(const Value& x);

/// Throws unless `x`, which the message calls `name`, has this shape.
void require_shape(const Value& x, std::string_view name, const Sizes& shape);

/// Consecutive parts of an axis, whose sizes must add up to it.
Values split_along(const Value& x, std::int64_t axis, const Sizes& sizes);

/// The axes from `first` up to `last`.
Shape axes_between(std::int64_t first, std::int64_t last);

}  // namespace hekla

#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "backend/execution/value.hpp"

namespace hekla {

// Each function has a definition for the host in expression_reference.cpp, and one for the device in
// shaders/functions.glsl and doubles.glsl. Whatever these can express together as well is a lowering rule instead.
// clang-format off
#define HEKLA_FUNCTIONS(ROW)                                                                                   \
  ROW(result) ROW(operand) ROW(literal) ROW(cast) ROW(quantize) ROW(select)                                    \
  ROW(neg) ROW(abs) ROW(floor) ROW(round) ROW(sqrt) ROW(exp) ROW(log) ROW(sin) ROW(cos) ROW(atan) ROW(tanh)    \
  ROW(erf) ROW(expm1) ROW(log1p) ROW(sigmoid) ROW(is_nan)                                                      \
  ROW(add) ROW(sub) ROW(mul) ROW(div) ROW(rem) ROW(pow) ROW(min) ROW(max)                                      \
  ROW(equal) ROW(less) ROW(less_equal) ROW(bit_and) ROW(bit_or) ROW(bit_xor) ROW(shift_left) ROW(shift_right)
// clang-format on

enum class Function : std::uint8_t {
#define HEKLA_ENUMERATOR(name) name,
  HEKLA_FUNCTIONS(HEKLA_ENUMERATOR)
#undef HEKLA_ENUMERATOR
};

std::string_view name_of(Function function);

/// The lowest and the highest code that `quantize` gives in a type.
std::pair<double, double> code_range(DataType type);

/// One step of an expression. The leaves are the `result` of a primitive, an `operand` and a `literal`.
struct Term {
  Function function = Function::literal;
  DataType type = DataType::float32;
  SmallVector<std::size_t, 3> arguments;  ///< Earlier terms.
  std::size_t operand = 0;
  double real = 0;  ///< A float literal.
  Size integer;     ///< Any other literal.
};

/// Arithmetic on single elements, whose value is that of the last term. All operands have equally many elements.
struct Expression {
  std::vector<Term> terms;
  std::vector<Value> operands;

  /// Each of these adds a term, and returns its index.
  std::size_t add(Term term);
  std::size_t read(const Value& operand);

  /// Adds the terms of `other`. Where that reads `tensor`, it gets this expression's term `replacement` instead.
  void append(const Expression& other, TensorId tensor, std::size_t replacement);

  /// Tells apart expressions that compute different things from the same operands.
  [[nodiscard]] std::string signature() const;
};

}  // namespace hekla

// Small integer tensors whose elements are sizes, such as what Shape gives and what exporters compute from that. The
// host follows their arithmetic, so that a shape made from them stays a formula.

#include <algorithm>

#include "backend/execution/host_tensor.hpp"
#include "ops/builder.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {
namespace {

// Each comparison that is followed may cost a guard, which is worth it only for what looks like a shape.
constexpr std::int64_t most_followed = 16;

bool can_hold_sizes(DataType type) {
  return type == DataType::int64 || type == DataType::int32 || type == DataType::boolean;
}

/// Where each of a view's elements is in its tensor.
Shape places_of(const Value& x) {
  Shape places{x.offset};
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    Shape longer;
    for (const std::int64_t place : places) {
      for (std::int64_t step = 0; step < x.shape[axis]; ++step) longer.push_back(place + step * x.strides[axis]);
    }
    places = std::move(longer);
  }
  return places;
}

std::optional<Size> compute_with_sizes(const Term& term, Size a, Size b) {
  // Within int32 nothing wraps on the way, and the result is checked likewise.
  const auto is_modest = [](Size x) { return x >= -INT32_MAX && x <= INT32_MAX; };
  if (!is_modest(a) || !is_modest(b)) return std::nullopt;
  std::optional<Size> result;
  switch (term.function) {
    case Function::cast: return term.type == DataType::boolean ? Size(a != 0 ? 1 : 0) : a;
    case Function::neg: result = -a; break;
    case Function::abs: result = std::max(a, -a); break;
    case Function::add: result = a + b; break;
    case Function::sub: result = a - b; break;
    case Function::mul: result = a * b; break;
    case Function::div: result = b == 0 ? b : a / b; break;
    case Function::rem: result = b == 0 ? b : a % b; break;
    default: break;
  }
  return result && term.type != DataType::boolean && is_modest(*result) ? result : std::nullopt;
}

std::optional<Size> apply_to_sizes(const Term& term, std::span<const Size> values) {
  if (!can_hold_sizes(term.type)) return std::nullopt;
  if (term.function == Function::literal) return term.integer;
  const Size a = values[term.arguments.front()];
  const Size b = values[term.arguments.back()];
  switch (term.function) {
    case Function::select: return a != 0 ? values[term.arguments[1]] : b;
    case Function::min: return std::min(a, b);
    case Function::max: return std::max(a, b);
    case Function::equal: return a == b ? 1 : 0;
    case Function::less: return a < b ? 1 : 0;
    case Function::less_equal: return a <= b ? 1 : 0;
    case Function::bit_and:
    case Function::bit_or:
      if (term.type != DataType::boolean) return std::nullopt;
      return term.function == Function::bit_and ? std::min(a, b) : std::max(a, b);
    default: return compute_with_sizes(term, a, b);
  }
}

std::optional<Sizes> follow_sizes(Builder& b, const Value& x);

/// What an operation gives, in the order of its output.
std::optional<Sizes> follow_operation(Builder& b, const Operation& operation) {
  const Expression& expression = operation.epilogue;
  if (operation.as<Raster>() != nullptr && expression.terms.empty()) return follow_sizes(b, operation.inputs[0]);
  if (operation.as<Elementwise>() == nullptr) return std::nullopt;

  std::vector<Sizes> operands;
  for (const Value& operand : expression.operands) {
    std::optional<Sizes> elements = follow_sizes(b, operand);
    if (!elements) return std::nullopt;
    operands.push_back(*std::move(elements));
  }
  Sizes results;
  for (std::int64_t element = 0; element < operation.outputs[0].count(); ++element) {
    Sizes values;
    for (const Term& term : expression.terms) {
      const auto value =
          term.function == Function::operand ? operands[term.operand][element] : apply_to_sizes(term, values);
      if (!value) return std::nullopt;
      values.push_back(*value);
    }
    results.push_back(values.back());
  }
  return results;
}

std::optional<Sizes> follow_sizes(Builder& b, const Value& x) {
  Slot& slot = b.program().slot(x.tensor);
  if (x.items || !slot.constant || !can_hold_sizes(x.type) || !is_fixed(x) || x.count() > most_followed) return {};
  if (slot.is_folded()) return slot.count <= small_constant ? std::optional<Sizes>(b.integers(x)) : std::nullopt;
  if (slot.sizes.empty()) {
    if (!slot.count.is_fixed() || slot.count > most_followed) return std::nullopt;
    std::vector<Size> whole(slot.count);
    for (const std::size_t index : slot.producers) {
      const Operation& producer = b.program().operation(index);
      const std::optional<Sizes> part = is_fixed(producer.outputs[0]) ? follow_operation(b, producer) : std::nullopt;
      if (!part) return std::nullopt;
      for (std::size_t element = 0; const std::int64_t place : places_of(producer.outputs[0])) {
        whole[place] = (*part)[element++];
      }
    }
    slot.sizes = std::move(whole);
  }
  Sizes elements;
  for (const std::int64_t place : places_of(x)) elements.push_back(slot.sizes[place]);
  return elements;
}

}  // namespace

Value Builder::size_list(const Sizes& sizes, DataType type) {
  if (are_fixed(sizes)) return constant(Shape(sizes), type);
  Value list = program_.add_tensor(type, {std::ssize(sizes)});
  for (std::int64_t index = 0; index < std::ssize(sizes); ++index) {
    program_.add({.primitive = std::make_shared<Elementwise>(),
                  .outputs = {slice(list, 0, index, 1)},
                  .epilogue = {.terms = {{.function = Function::literal, .type = type, .integer = sizes[index]}}}});
  }
  program_.slot(list.tensor).sizes.assign(sizes.begin(), sizes.end());
  return list;
}

Sizes Builder::sizes(const Value& x) {
  std::optional<Sizes> followed = program_.slot(x.tensor).is_folded() ? std::nullopt : follow_sizes(*this, x);
  return followed ? *std::move(followed) : Sizes(integers(x));
}

Value Builder::as_sizes(const Value& x) {
  const std::optional<Sizes> followed =
      x.items || program_.slot(x.tensor).is_folded() ? std::nullopt : follow_sizes(*this, x);
  return followed ? reshape(size_list(*followed, x.type), x.shape) : x;
}

}  // namespace hekla

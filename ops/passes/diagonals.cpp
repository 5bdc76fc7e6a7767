#include "ops/passes/diagonals.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/execution/host_tensor.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/raster/raster.hpp"
#include "ops/regroup.hpp"

namespace hekla {
namespace {

constexpr int most_followed = 64;
constexpr std::size_t most_edges = 6;
constexpr std::int64_t longest_table = 1 << 18;
/// Up to here a float32 holds every whole number, and sums of a few such stay within an int32.
constexpr double greatest_position = 0x1p22;

Bounds any_of_type(DataType type) {
  if (type == DataType::boolean) return {0, 1};
  const double limit =
      is_float(type) ? std::numeric_limits<double>::infinity() : std::ldexp(1, static_cast<int>(8 * size_of(type)));
  return {-limit, limit};
}

Bounds exactly(double value) {
  if (std::isnan(value)) return any_of_type(DataType::float32);
  Bounds bounds{value, value};
  if (value == std::floor(value) && std::abs(value) <= greatest_position) {
    bounds.form = LinearForm{.constant = static_cast<std::int64_t>(value)};
  }
  return bounds;
}

Bounds hull(const Bounds& a, const Bounds& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Bounds truth(bool always, bool never) { return always ? exactly(1) : never ? exactly(0) : Bounds{0, 1}; }

Bounds negated(const Bounds& x) {
  Bounds y{-x.high, -x.low};
  if (x.form) y.form = LinearForm{-x.form->query, -x.form->key, Size(0) - x.form->constant};
  return y;
}

Bounds sum_of(const Bounds& a, const Bounds& b) {
  Bounds y{a.low + b.low, a.high + b.high};
  if (a.form && b.form) {
    y.form = LinearForm{a.form->query + b.form->query, a.form->key + b.form->key, a.form->constant + b.form->constant};
  }
  return y;
}

Bounds product_of(const Bounds& a, const Bounds& b) {
  if (b.is_number() && b.low == 1) return a;
  if (a.is_number() && a.low == 1) return b;
  Bounds y = exactly(a.low * b.low);
  for (const double corner : {a.low * b.high, a.high * b.low, a.high * b.high}) y = hull(y, exactly(corner));
  return y;
}

Bounds converted(Bounds x, DataType from, DataType to) {
  if (to == DataType::boolean) return truth(x.low > 0 || x.high < 0, x.is_number() && x.low == 0);
  if (size_of(to) < 4) x.form.reset();
  if (!is_float(to)) return is_float(from) ? any_of_type(to) : x;
  const Reals ends = reals_of(make_tensor(to, {2}, Reals{{x.low, x.high}}));
  return {ends[0], ends[1], x.form};
}

/// Integers that may have wrapped could be anything. A linear form stays, since positions are far from that.
Bounds within_type(const Bounds& x, DataType type) {
  Bounds all = any_of_type(type);
  if (is_float(type)) {
    if (std::isnan(x.low) || std::isnan(x.high)) return all;
    return type == DataType::float64 ? x : Bounds{static_cast<float>(x.low), static_cast<float>(x.high), x.form};
  }
  if (type == DataType::boolean) return x;
  if (!is_signed_integer(type) || size_of(type) < 4) return x.low >= 0 && x.high < 128 ? Bounds{x.low, x.high} : all;
  all.form = x.form;
  return x.low >= all.low / 2 && x.high < all.high / 2 ? x : all;
}

Bounds of_literal(const Term& term) {
  if (is_float(term.type)) return exactly(term.real);
  if (term.integer.is_fixed()) return exactly(static_cast<double>(std::int64_t{term.integer}));
  Bounds size = any_of_type(term.type);
  size.form = LinearForm{.constant = term.integer};
  return size;
}

/// A function of one argument has it as both.
Bounds of_arithmetic(const Term& term, const Bounds& a, const Bounds& b) {
  const Bounds unknown = any_of_type(term.type);
  const Bounds least{std::min(a.low, b.low), std::min(a.high, b.high)};
  const Bounds greatest{std::max(a.low, b.low), std::max(a.high, b.high)};
  const bool logical = term.type == DataType::boolean;
  const bool numbers = a.is_number() && b.is_number();
  switch (term.function) {
    case Function::neg: return negated(a);
    case Function::add: return sum_of(a, b);
    case Function::sub: return sum_of(a, negated(b));
    case Function::mul: return product_of(a, b);
    case Function::div:
      if (!is_float(term.type) || !b.is_number() || b.low == 0) return unknown;
      return hull(exactly(a.low / b.low), exactly(a.high / b.low));
    case Function::tanh: return {-1, 1};
    case Function::min: return least;
    case Function::max: return greatest;
    case Function::equal: return truth(numbers && a.low == b.low, a.high < b.low || b.high < a.low);
    case Function::bit_and: return logical ? least : unknown;
    case Function::bit_or: return logical ? greatest : unknown;
    case Function::bit_xor: return logical ? truth(numbers && a.low != b.low, numbers) : unknown;
    default: return unknown;
  }
}

/// The step in memory along an axis, if it has one.
std::optional<Size> stride_of(const Runs& runs) {
  if (runs.size() > 1) return std::nullopt;
  return runs.empty() ? Size(0) : runs[0].stride;
}

}  // namespace

void DiagonalBounds::look_at(Sizes scores) {
  scores_ = std::move(scores);
  edges_.clear();
}

bool DiagonalBounds::varies_both_ways(const Value& x) const {
  const auto axes = runs_by_axis(x, scores_);
  const auto varies = [&](std::size_t axis) { return !always_equal(stride_of((*axes)[axis]).value_or(0), 0); };
  return axes && varies(1) && varies(2);
}

Bounds DiagonalBounds::of(const Value& x, const Diagonals& diagonals) {
  budget_ = most_followed;
  return follow(x, diagonals);
}

Bounds DiagonalBounds::of(const Expression& expression, const Bounds& result, const Diagonals& diagonals) {
  budget_ = most_followed;
  return evaluate(expression, result, diagonals);
}

void DiagonalBounds::note_edge(const Size& edge) {
  const auto is_same = [&](const Size& known) { return always_equal(known, edge); };
  if (edges_.size() < most_edges && std::ranges::none_of(edges_, is_same)) edges_.push_back(edge);
}

Bounds DiagonalBounds::follow(const Value& x, const Diagonals& diagonals) {
  if (program_.slot(x.tensor).is_folded()) return of_constant(x, diagonals);
  const Operation* const producer = program_.producer(x);
  if (producer == nullptr || --budget_ < 0) return any_of_type(x.type);
  Bounds result = any_of_type(x.type);
  if (producer->as<Raster>() != nullptr) {
    const std::optional<Value> source = seen_through(x, producer->inputs[0]);
    if (!source) return result;
    result = follow(*source, diagonals);
  } else if (producer->as<Elementwise>() == nullptr) {
    return result;
  }
  Expression expression = producer->epilogue;
  for (Value& operand : expression.operands) {
    std::optional<Value> view = seen_through(x, operand);
    if (!view) return any_of_type(x.type);
    operand = *std::move(view);
  }
  return evaluate(expression, result, diagonals);
}

Bounds DiagonalBounds::evaluate(const Expression& expression, const Bounds& result, const Diagonals& diagonals) {
  std::vector<Bounds> operands;
  operands.reserve(expression.operands.size());
  for (const Value& x : expression.operands) operands.push_back(follow(x, diagonals));
  std::vector<Bounds> terms;
  const auto bounds_of = [&](const Term& term) -> Bounds {
    const auto given = [&](std::size_t index) -> const Bounds& { return terms[term.arguments[index]]; };
    switch (term.function) {
      case Function::result: return result;
      case Function::operand: return operands[term.operand];
      case Function::literal: return of_literal(term);
      case Function::cast: return converted(given(0), expression.terms[term.arguments[0]].type, term.type);
      case Function::select: return given(0).is_number() ? given(given(0).low != 0 ? 1 : 2) : hull(given(1), given(2));
      case Function::less: return compare(given(0), given(1), false, diagonals);
      case Function::less_equal: return compare(given(0), given(1), true, diagonals);
      default: return of_arithmetic(term, given(0), given(term.arguments.size() - 1));
    }
  };
  for (const Term& term : expression.terms) terms.push_back(within_type(bounds_of(term), term.type));
  return terms.empty() ? result : terms.back();
}

Bounds DiagonalBounds::compare(const Bounds& a, const Bounds& b, bool or_equal, const Diagonals& diagonals) {
  const std::optional<LinearForm> excess = sum_of(b, negated(a)).form;
  if (!excess || std::abs(excess->key) != 1 || excess->query != -excess->key) {
    const bool always = or_equal ? a.high <= b.low : a.high < b.low;
    // A float without bounds may be NaN, which is not even at most infinity.
    return truth(always && std::isfinite(b.low) && std::isfinite(a.high), or_equal ? a.low > b.high : a.low >= b.high);
  }
  // It holds where ±diagonal + margin > 0.
  const Size margin = excess->constant + (or_equal ? 1 : 0);
  const bool holds_above = excess->key == 1;
  const Size edge = holds_above ? Size(0) - margin : margin - 1;
  note_edge(edge);
  const bool above = diagonals.first && *diagonals.first > edge;
  const bool below = diagonals.last && *diagonals.last <= edge;
  return truth(holds_above ? above : below, holds_above ? below : above);
}

Bounds DiagonalBounds::of_constant(const Value& x, const Diagonals& diagonals) {
  const auto axes = runs_by_axis(x, scores_);
  const auto fixed_stride = [&](std::size_t axis) -> std::optional<std::int64_t> {
    const std::optional<Size> stride = axes ? stride_of((*axes)[axis]) : std::nullopt;
    return stride && stride->is_fixed() ? std::optional(std::int64_t{*stride}) : std::nullopt;
  };
  const std::optional<std::int64_t> pitch = fixed_stride(1);
  const std::optional<std::int64_t> step = fixed_stride(2);
  const bool is_matrix = fixed_stride(0) == 0 && pitch && step;
  if (!is_matrix || *pitch <= 0 || *step != 1 || !(always_equal(x.offset, 0) || always_multiple(x.offset, *pitch)) ||
      scores_[2] > *pitch) {
    Bounds all = of_table(x);
    if (all.form && all.form->key == 1) {
      all.form = is_matrix ? std::optional(LinearForm{*pitch, *step, all.form->constant + x.offset}) : std::nullopt;
    }
    return all;
  }

  // The queries are some rows of a matrix, such as a stored triangle of the greatest length.
  const Size first_row = x.offset / *pitch;
  const std::int64_t count = program_.slot(x.tensor).count;
  const std::int64_t columns = std::min(scores_[2].upper_bound(), *pitch);
  const std::int64_t rows = std::min((first_row + scores_[1]).upper_bound(), divide_up(count, *pitch));
  if ((rows - 1) * *pitch + columns > count) return any_of_type(x.type);
  const std::vector<Bounds>& each = of_corner({x.tensor, *pitch, rows, columns}, x.type);
  const Size lowest = first_row + (1 - rows);
  // A mask has one number from each corner up to an edge.
  const auto differs_from = [](const Bounds& corner) {
    return [&corner](const Bounds& bounds) { return !bounds.is_number() || bounds.low != corner.low; };
  };
  note_edge(lowest + (each.rend() - std::ranges::find_if(each.rbegin(), each.rend(), differs_from(each.back())) - 1));
  note_edge(lowest + (std::ranges::find_if(each, differs_from(each.front())) - each.begin() - 1));

  const auto index_of = [&](const std::optional<Size>& diagonal, std::int64_t otherwise) {
    return diagonal && (*diagonal - lowest).is_fixed() ? std::int64_t{*diagonal - lowest} : otherwise;
  };
  const std::int64_t first = std::max<std::int64_t>(index_of(diagonals.first, 0), 0);
  const std::int64_t last = std::min<std::int64_t>(index_of(diagonals.last, std::ssize(each)), std::ssize(each) - 1);
  if (first > last) return any_of_type(x.type);
  Bounds bounds = each[first];
  for (std::int64_t index = first + 1; index <= last; ++index) bounds = hull(bounds, each[index]);
  return bounds;
}

const Bounds& DiagonalBounds::of_table(const Value& x) {
  const auto [known, fresh] = tables_.try_emplace(x.tensor, any_of_type(x.type));
  Bounds& bounds = known->second;
  const std::int64_t count = program_.slot(x.tensor).count;
  if (!fresh || count > longest_table) return bounds;
  const Value whole = dense_view(x.tensor, x.type, {count});
  const Reals elements = reals_of(program_.evaluate(std::span(&whole, 1))[0]);
  if (elements.isNaN().any()) return bounds;
  bounds = {elements.minCoeff(), elements.maxCoeff(), exactly(elements[0]).form};
  if (bounds.is_number() || !bounds.form) return bounds;
  bounds.form->key = 1;
  if ((elements.tail(count - 1) != elements.head(count - 1) + 1).any()) bounds.form.reset();
  return bounds;
}

const std::vector<Bounds>& DiagonalBounds::of_corner(const Corner& corner, DataType type) {
  const auto [tensor, pitch, rows, columns] = corner;
  constexpr double unbounded = std::numeric_limits<double>::infinity();
  const auto [known, fresh] = corners_.try_emplace(corner, rows + columns - 1, Bounds{unbounded, -unbounded});
  if (!fresh) return known->second;
  const Value view{.tensor = tensor, .type = type, .shape = {rows, columns}, .strides = {pitch, 1}};
  const Reals elements = reals_of(program_.evaluate(std::span(&view, 1))[0]);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      const double element = elements[row * columns + column];
      Bounds& bounds = known->second[column - row + rows - 1];
      bounds.low = std::isnan(element) ? -unbounded : std::min(bounds.low, element);
      bounds.high = std::isnan(element) ? unbounded : std::max(bounds.high, element);
    }
  }
  return known->second;
}

}  // namespace hekla

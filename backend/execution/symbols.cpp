#include "backend/execution/symbols.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "backend/base/arithmetic.hpp"
#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/graph.hpp"

namespace hekla {
namespace {

// Formulas stay so far below the range of int64 that neither they nor their bounds can overflow.
constexpr double greatest_formula = 0x1p52;

double magnitude_of(const Bounds& bounds) {
  return std::max(std::abs(static_cast<double>(bounds.least)), std::abs(static_cast<double>(bounds.most)));
}

std::int64_t wrapping(char operation, std::int64_t a, std::int64_t b) {
  if (operation == '/') return a / b;
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  return static_cast<std::int64_t>(operation == '+' ? x + y : operation == '-' ? x - y : x * y);
}

}  // namespace

Shape SizeValues::operator()(const Sizes& sizes) const {
  Shape numbers;
  for (const Size size : sizes) numbers.push_back((*this)(size));
  return numbers;
}

Size Symbols::add(std::string name, std::int64_t number, Bounds range) {
  variables_.push_back({.name = std::move(name), .range = range});
  numbers_.push_back(number);
  return size_of(Polynomial::variable(open_count_++));
}

Size Symbols::size_of(const Polynomial& polynomial) {
  const std::int64_t number = polynomial.at(numbers_);
  if (polynomial.is_constant()) return number;
  const auto [place, fresh] = formulas_.try_emplace(polynomial);
  if (fresh) place->second = {.owner = this, .polynomial = &place->first};
  return {number, &place->second};
}

Size Symbols::build(char operation, Size a, Size b) {
  a = simplified(a);
  b = simplified(b);
  if (Size::are_plain(a, b)) return wrapping(operation, a.number_, b.number_);
  if (frozen_) fail("a size is computed with after planning");
  const std::tuple key(operation, key_of(a), key_of(b));
  if (const auto known = results_.find(key); known != results_.end()) return simplified(known->second);

  const double left = magnitude_of(bounds_of(a));
  const double right = magnitude_of(bounds_of(b));
  const bool too_large = (operation == '*' ? left * right : left + right) > greatest_formula;
  if (too_large || (operation == '/' && (a < 0 || b < 1))) return wrapping(operation, a, b);
  const Polynomial x = polynomial_of(a);
  const Polynomial y = polynomial_of(b);
  const Size result = operation == '/' ? divide(a, b)
                                       : size_of(operation == '+'   ? x + y
                                                 : operation == '-' ? x - y
                                                                    : x * y);
  return simplified(results_.emplace(key, result).first->second);
}

Size Symbols::divide(Size dividend, Size divisor) {
  if (Size::are_plain(dividend, divisor)) return dividend.number_ / divisor.number_;
  // Taking the present remainder off first also finds such quotients as (64 n + 7) / 8.
  const std::int64_t rest = divisor.formula_ == nullptr ? dividend.number_ % divisor.number_ : 0;
  const Polynomial whole = polynomial_of(dividend) - Polynomial(rest);
  if (const std::optional<Polynomial> exact = whole.divided_by(polynomial_of(divisor))) return size_of(*exact);

  const auto [place, fresh] = quotients_.try_emplace({key_of(dividend), key_of(divisor)});
  if (fresh) {
    numbers_.push_back(dividend.number_ / divisor.number_);
    variables_.push_back({.dividend = dividend, .divisor = divisor});
    place->second = size_of(Polynomial::variable(variables_.size() - 1));
  }
  return place->second;
}

bool Symbols::divides(Size factor, Size x) {
  return polynomial_of(simplified(x)).divided_by(polynomial_of(simplified(factor))).has_value();
}

Size Symbols::simplified(Size x) {
  if (x.formula_ == nullptr) return x;
  if (x.formula_->revision != revision_) revise(*x.formula_, x);
  return x.formula_->simplified;
}

Bounds Symbols::bounds_of(Size x) {
  x = simplified(x);
  return x.formula_ == nullptr ? Bounds{x.number_, x.number_} : x.formula_->bounds;
}

Bounds Symbols::variable_bounds(std::uint32_t number) {
  if (number < open_count_) return variables_[number].range;
  const Bounds above = bounds_of(variables_[number].dividend);
  const Bounds below = bounds_of(variables_[number].divisor);
  return {std::max<std::int64_t>(above.least, 0) / below.most, above.most / std::max<std::int64_t>(below.least, 1)};
}

void Symbols::revise(const Formula& formula, Size x) {
  const auto current = [&](std::uint32_t number) {
    // A copy, since dividing may add variables.
    const Variable variable = variables_[number];
    if (variable.replacement) return polynomial_of(simplified(*variable.replacement));
    if (number < open_count_) return Polynomial::variable(number);
    const Bounds bounds = variable_bounds(number);
    if (bounds.least == bounds.most) return Polynomial(bounds.least);
    const Size dividend = simplified(variable.dividend);
    const Size divisor = simplified(variable.divisor);
    const bool unchanged = key_of(dividend) == key_of(variable.dividend) && key_of(divisor) == key_of(variable.divisor);
    return unchanged ? Polynomial::variable(number) : polynomial_of(simplified(divide(dividend, divisor)));
  };
  Polynomial sum;
  for (const Polynomial::Monomial& monomial : formula.polynomial->monomials()) {
    Polynomial product(monomial.coefficient);
    for (const std::uint32_t number : monomial.variables) product = product * current(number);
    sum = sum + product;
  }
  formula.revision = revision_;
  if (sum != *formula.polynomial) {
    formula.simplified = simplified(size_of(sum));
    return;
  }
  formula.simplified = x;
  formula.bounds = {};
  for (const Polynomial::Monomial& monomial : sum.monomials()) {
    Bounds product{monomial.coefficient, monomial.coefficient};
    for (const std::uint32_t number : monomial.variables) {
      const Bounds factor = variable_bounds(number);
      product = {product.least * factor.least, product.most * factor.most};
    }
    formula.bounds.least += std::min(product.least, product.most);
    formula.bounds.most += std::max(product.least, product.most);
  }
}

bool Symbols::is_equal(Size a, Size b) {
  const Bounds x = bounds_of(a);
  const Bounds y = bounds_of(b);
  if (x.most < y.least || y.most < x.least) return false;
  if (always_equal(a, b)) return true;
  const bool answer = a.number_ == b.number_;
  require(a - b, answer ? Relation::zero : Relation::not_zero);
  return answer;
}

bool Symbols::is_less(Size a, Size b) {
  const Bounds x = bounds_of(a);
  const Bounds y = bounds_of(b);
  const bool answer = a.number_ < b.number_;
  if (x.most >= y.least && x.least < y.most) require(answer ? b - a - 1 : a - b, Relation::not_negative);
  return answer;
}

void Symbols::require(Size x, Relation relation) {
  x = simplified(x);
  const Bounds bounds = bounds_of(x);
  if (x.formula_ == nullptr || (relation == Relation::not_negative && bounds.least >= 0)) return;
  if (relation == Relation::not_zero) {
    if (bounds.least > 0 || bounds.most < 0) return;
    // At the end of a range, that only makes the range shorter.
    if (bounds.least == 0 || bounds.most == 0) {
      require((x.number_ < 0 ? -x : x) - 1, Relation::not_negative);
      return;
    }
  }
  const Guard guard(x.formula_, relation);
  if (std::ranges::count(guards_, guard) > 0) return;
  learn();
  if (relation == Relation::zero && solve(*x.formula_->polynomial)) return;
  if (relation == Relation::not_negative && narrow(*x.formula_->polynomial)) return;
  guards_.push_back(guard);
}

bool Symbols::solve(const Polynomial& zero) {
  const auto is_open = [&](const Polynomial::Monomial& monomial) {
    return monomial.variables.empty() || monomial.variables.back() < open_count_;
  };
  if (!std::ranges::all_of(zero.monomials(), is_open)) return false;
  // The latest size goes, unless it would be a difference, whose bounds are loose.
  std::optional<std::pair<std::uint32_t, Polynomial>> best;
  for (const Polynomial::Monomial& monomial : zero.monomials()) {
    if (monomial.variables.size() != 1) continue;
    const std::uint32_t number = monomial.variables[0];
    const Polynomial factor(monomial.coefficient);
    const std::optional<Polynomial> rest = (factor * Polynomial::variable(number) - zero).divided_by(factor);
    const auto is_in_the_way = [&](const Polynomial::Monomial& other) {
      return std::ranges::count(other.variables, number) > 0 || other.coefficient < 0;
    };
    if (!rest || std::ranges::any_of(rest->monomials(), is_in_the_way)) continue;
    if (!best || number > best->first) best.emplace(number, *rest);
  }
  if (!best) return false;
  const Bounds range = variables_[best->first].range;
  const Size replacement = size_of(best->second);
  replace(best->first, replacement);
  require(replacement - range.least, Relation::not_negative);
  require(range.most - replacement, Relation::not_negative);
  return true;
}

bool Symbols::narrow(const Polynomial& not_negative) {
  const std::vector<Polynomial::Monomial>& monomials = not_negative.monomials();
  const bool has_constant = monomials[0].variables.empty();
  const auto& [variables, factor] = monomials.back();
  if (monomials.size() > (has_constant ? 2 : 1) || variables.size() > 1 || variables[0] >= open_count_) return false;
  const std::int64_t constant = has_constant ? monomials[0].coefficient : 0;
  Bounds& range = variables_[variables[0]].range;
  if (factor > 0) {
    range.least = divide_up(-constant, factor);
  } else {
    range.most = constant / -factor;
  }
  if (range.least == range.most) replace(variables[0], range.least);
  return true;
}

void Symbols::replace(std::uint32_t number, Size replacement) {
  learn();
  variables_[number].replacement = replacement;
  variables_[number].cause = cause_;
  if (replacement.formula_ == nullptr && pinning_node_ == nullptr) pinning_node_ = cause_;
}

void Symbols::learn() {
  if (frozen_) fail("a size is guarded after planning");
  ++revision_;
}

void Symbols::pin(Size x) {
  for (x = simplified(x); x.formula_ != nullptr; x = simplified(x)) {
    const std::uint32_t number = x.formula_->polynomial->monomials().back().variables[0];
    if (number < open_count_) {
      replace(number, numbers_[number]);
    } else {
      pin(variables_[number].dividend);
      pin(variables_[number].divisor);
    }
  }
}

void Symbols::freeze() {
  // Simplifying may add formulas, anywhere in the map.
  for (std::size_t count = 0; count != formulas_.size();) {
    count = formulas_.size();
    for (const auto& [polynomial, formula] : formulas_) simplified({polynomial.at(numbers_), &formula});
  }
  results_.clear();
  frozen_ = true;
}

std::optional<SizeValues> Symbols::evaluate(std::span<const std::int64_t> numbers) const {
  SizeValues values;
  for (std::size_t index = 0; index < open_count_; ++index) {
    const Bounds& range = variables_[index].range;
    if (numbers[index] < range.least || numbers[index] > range.most) return std::nullopt;
  }
  values.variables_.reserve(variables_.size());
  values.variables_.assign(numbers.begin(), numbers.end());
  for (const Variable& quotient : std::span(variables_).subspan(open_count_)) {
    const std::int64_t divisor = values(quotient.divisor);
    if (divisor < 1) return std::nullopt;
    values.variables_.push_back(values(quotient.dividend) / divisor);
  }
  for (std::size_t index = 0; index < open_count_; ++index) {
    const std::optional<Size>& replacement = variables_[index].replacement;
    if (replacement && values(*replacement) != numbers[index]) return std::nullopt;
  }
  for (const auto& [formula, relation] : guards_) {
    const std::int64_t x = formula->polynomial->at(values.variables_);
    if (relation == Relation::not_negative ? x < 0 : (x == 0) != (relation == Relation::zero)) return std::nullopt;
  }
  return values;
}

std::string Symbols::text_of(const Polynomial& polynomial) const {
  std::string text;
  for (const auto& [variables, coefficient] : polynomial.monomials() | std::views::reverse) {
    text += coefficient < 0 ? " - " : " + ";
    std::string product = std::abs(coefficient) == 1 && !variables.empty() ? "" : std::to_string(std::abs(coefficient));
    for (const std::uint32_t number : variables) {
      const Variable& variable = variables_[number];
      if (!product.empty()) product += " * ";
      product += number < open_count_ ? variable.name
                                      : formatted("floor(({}) / ({}))", text_of(polynomial_of(variable.dividend)),
                                                  text_of(polynomial_of(variable.divisor)));
    }
    text += product;
  }
  return text.empty() ? "0" : text.substr(text[1] == '+' ? 3 : 1);
}

std::vector<std::string> Symbols::describe() const {
  std::vector<std::string> lines;
  for (const Variable& open : std::span(variables_).first(open_count_)) {
    if (!open.replacement) {
      lines.push_back(formatted("{} from {} to {}", open.name, open.range.least, open.range.most));
      continue;
    }
    lines.push_back(formatted("{} = {}", open.name, text_of(polynomial_of(*open.replacement))));
    const bool pinned = open.replacement->formula_ == nullptr && open.cause != nullptr;
    if (pinned) lines.back() += ", pinned by " + hekla::describe(*open.cause);
  }
  for (const auto& [formula, relation] : guards_) {
    constexpr std::array signs{"=", "!=", ">="};
    if (formula->simplified.formula_ == nullptr) continue;
    lines.push_back(formatted("{} {} 0", text_of(*formula->polynomial), signs.at(static_cast<std::size_t>(relation))));
  }
  return lines;
}

}  // namespace hekla

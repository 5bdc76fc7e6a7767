#include "backend/execution/polynomial.hpp"

#include <algorithm>

namespace hekla {
namespace {

/// The graded lexicographic order, which a product keeps, as long division needs.
bool is_lower(const Polynomial::Monomial& a, const Polynomial::Monomial& b) {
  return a.variables.size() == b.variables.size() ? a.variables > b.variables : a.variables.size() < b.variables.size();
}

}  // namespace

Polynomial::Polynomial(std::int64_t constant) { add({.coefficient = constant}); }

Polynomial Polynomial::variable(std::uint32_t number) {
  Polynomial result;
  result.add({.variables = {number}, .coefficient = 1});
  return result;
}

void Polynomial::add(const Monomial& monomial) {
  auto place = std::ranges::lower_bound(monomials_, monomial, is_lower);
  if (place == monomials_.end() || place->variables != monomial.variables) {
    place = monomials_.insert(place, {.variables = monomial.variables});
  }
  place->coefficient += monomial.coefficient;
  if (place->coefficient == 0) monomials_.erase(place);
}

std::int64_t Polynomial::at(std::span<const std::int64_t> variables) const {
  std::int64_t sum = 0;
  for (const Monomial& monomial : monomials_) {
    std::int64_t product = monomial.coefficient;
    for (const std::uint32_t number : monomial.variables) product *= variables[number];
    sum += product;
  }
  return sum;
}

Polynomial Polynomial::operator+(const Polynomial& other) const {
  Polynomial sum = *this;
  for (const Monomial& monomial : other.monomials_) sum.add(monomial);
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  Polynomial product;
  for (const Monomial& a : monomials_) {
    for (const Monomial& b : other.monomials_) {
      Monomial both{.coefficient = a.coefficient * b.coefficient};
      std::ranges::merge(a.variables, b.variables, std::back_inserter(both.variables));
      product.add(both);
    }
  }
  return product;
}

std::optional<Polynomial> Polynomial::divided_by(const Polynomial& divisor) const {
  const Monomial& leading = divisor.monomials_.back();
  Polynomial quotient;
  for (Polynomial rest = *this; !rest.monomials_.empty();) {
    const Monomial& highest = rest.monomials_.back();
    if (highest.coefficient % leading.coefficient != 0 ||
        !std::ranges::includes(highest.variables, leading.variables)) {
      return std::nullopt;
    }
    Monomial part{.coefficient = highest.coefficient / leading.coefficient};
    std::ranges::set_difference(highest.variables, leading.variables, std::back_inserter(part.variables));
    Polynomial step;
    step.add(part);
    quotient.add(part);
    rest = rest - step * divisor;
  }
  return quotient;
}

}  // namespace hekla

#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace hekla {

/// A polynomial with integer coefficients in numbered variables. Equal polynomials have equal members.
class Polynomial {
 public:
  struct Monomial {
    std::vector<std::uint32_t> variables;  ///< In rising order, each as often as its power.
    std::int64_t coefficient = 0;
    auto operator<=>(const Monomial&) const = default;
  };

  explicit Polynomial(std::int64_t constant = 0);
  static Polynomial variable(std::uint32_t number);

  /// By rising degree, and none is zero.
  [[nodiscard]] const std::vector<Monomial>& monomials() const { return monomials_; }
  [[nodiscard]] bool is_constant() const { return monomials_.empty() || monomials_.back().variables.empty(); }
  [[nodiscard]] std::int64_t at(std::span<const std::int64_t> variables) const;

  Polynomial operator+(const Polynomial& other) const;
  Polynomial operator-(const Polynomial& other) const { return *this + other * Polynomial(-1); }
  Polynomial operator*(const Polynomial& other) const;
  /// The quotient, if there is no remainder. The divisor is not zero.
  [[nodiscard]] std::optional<Polynomial> divided_by(const Polynomial& divisor) const;
  auto operator<=>(const Polynomial&) const = default;

 private:
  void add(const Monomial& monomial);

  std::vector<Monomial> monomials_;
};

}  // namespace hekla

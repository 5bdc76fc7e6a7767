#pragma once

#include <concepts>
#include <format>
#include <functional>

#include "backend/graph/types.hpp"

namespace hekla {

struct Formula;

/// A size, a stride or an offset: a number that may carry a formula in the sizes of a plan's inputs, as PyTorch's
/// SymInt does. Arithmetic builds the formula. A comparison answers for the present number and records a guard, so that
/// the plan serves only inputs that give the same answer. Taking the plain number is always right, and pins the plan to
/// the present sizes of the inputs in the formula.
class Size {
 public:
  constexpr Size() = default;
  template <std::integral T>
  constexpr Size(T number) : number_(static_cast<std::int64_t>(number)) {}

  operator std::int64_t() const { return formula_ == nullptr ? number_ : pinned(); }

  // These record no guard.
  /// Whether it is the same for all inputs that the plan serves.
  [[nodiscard]] bool is_fixed() const { return formula_ == nullptr || has_settled(); }
  /// What it cannot pass for those inputs. Kernels and memory are chosen by this.
  [[nodiscard]] std::int64_t upper_bound() const { return formula_ == nullptr ? number_ : highest(); }
  /// The number for the inputs that are being planned with. Only for messages: no decision may rest on it.
  [[nodiscard]] std::int64_t present() const { return number_; }

  // What the operators below come down to.
  static Size sum(Size a, Size b) { return are_plain(a, b) ? Size(a.number_ + b.number_) : build('+', a, b); }
  static Size difference(Size a, Size b) { return are_plain(a, b) ? Size(a.number_ - b.number_) : build('-', a, b); }
  static Size product(Size a, Size b) { return are_plain(a, b) ? Size(a.number_ * b.number_) : build('*', a, b); }
  static Size quotient(Size a, Size b) { return are_plain(a, b) ? Size(a.number_ / b.number_) : build('/', a, b); }
  static Size remainder(Size a, Size b) {
    return are_plain(a, b) ? Size(a.number_ % b.number_) : difference(a, product(quotient(a, b), b));
  }
  static bool is_equal(Size a, Size b) { return are_plain(a, b) ? a.number_ == b.number_ : guard_equal(a, b); }
  static bool is_less(Size a, Size b) { return are_plain(a, b) ? a.number_ < b.number_ : guard_less(a, b); }

  Size operator-() const { return difference(0, *this); }
  Size& operator+=(Size other) { return *this = sum(*this, other); }
  Size& operator-=(Size other) { return *this = difference(*this, other); }
  Size& operator*=(Size other) { return *this = product(*this, other); }
  Size& operator/=(Size other) { return *this = quotient(*this, other); }

  friend bool always_equal(Size a, Size b);
  friend bool always_multiple(Size x, Size factor);

 private:
  friend class Symbols;
  friend class SizeValues;
  constexpr Size(std::int64_t number, const Formula* formula) : number_(number), formula_(formula) {}

  static bool are_plain(Size a, Size b) { return a.formula_ == nullptr && b.formula_ == nullptr; }
  static Size build(char operation, Size a, Size b);
  static bool guard_equal(Size a, Size b);
  static bool guard_less(Size a, Size b);
  static bool have_one_formula(Size a, Size b);
  static bool divides(Size factor, Size x);
  [[nodiscard]] std::int64_t pinned() const;
  [[nodiscard]] bool has_settled() const;
  [[nodiscard]] std::int64_t highest() const;

  std::int64_t number_ = 0;
  const Formula* formula_ = nullptr;
};

// For a shortcut that is right to leave out. These two record no guard, and are false unless they hold for all inputs,
// so that two sizes that happen to agree do not pin a plan.
inline bool always_equal(Size a, Size b) {
  return a.number_ == b.number_ && (a.formula_ == b.formula_ || Size::have_one_formula(a, b));
}
inline bool always_multiple(Size x, Size factor) {
  return factor.number_ != 0 && x.number_ % factor.number_ == 0 &&
         (Size::are_plain(x, factor) || Size::divides(factor, x));
}

/// Two sizes, or a size and an integer.
template <class A, class B>
concept SizeOperands = (std::same_as<A, Size> && (std::same_as<B, Size> || std::integral<B>)) ||
                       (std::integral<A> && std::same_as<B, Size>);

// Templates, so that they win over C++'s own operators, which would take the plain number.
// clang-format off
template <class A, class B> requires SizeOperands<A, B> Size operator+(A a, B b) { return Size::sum(a, b); }
template <class A, class B> requires SizeOperands<A, B> Size operator-(A a, B b) { return Size::difference(a, b); }
template <class A, class B> requires SizeOperands<A, B> Size operator*(A a, B b) { return Size::product(a, b); }
template <class A, class B> requires SizeOperands<A, B> Size operator/(A a, B b) { return Size::quotient(a, b); }
template <class A, class B> requires SizeOperands<A, B> Size operator%(A a, B b) { return Size::remainder(a, b); }
template <class A, class B> requires SizeOperands<A, B> bool operator==(A a, B b) { return Size::is_equal(a, b); }
template <class A, class B> requires SizeOperands<A, B> bool operator<(A a, B b) { return Size::is_less(a, b); }
template <class A, class B> requires SizeOperands<A, B> bool operator>(A a, B b) { return Size::is_less(b, a); }
template <class A, class B> requires SizeOperands<A, B> bool operator<=(A a, B b) { return !Size::is_less(b, a); }
template <class A, class B> requires SizeOperands<A, B> bool operator>=(A a, B b) { return !Size::is_less(a, b); }
// clang-format on

inline Size divide_up(Size dividend, Size divisor) { return (dividend + divisor - 1) / divisor; }
inline Size round_up(Size value, Size multiple) { return divide_up(value, multiple) * multiple; }

/// A shape or strides. It converts to a `Shape`, which pins all of it.
using Sizes = SmallVector<Size, 4>;

/// Guards each size that it compares, up to the first that differs.
bool are_equal(const Sizes& a, const Sizes& b);
template <std::same_as<Sizes> A, std::convertible_to<Sizes> B>
bool operator==(const A& a, const B& b) {
  return are_equal(a, b);
}
bool always_equal(const Sizes& a, const Sizes& b);
void pin(std::span<const Size> sizes);
bool are_fixed(std::span<const Size> sizes);
/// The present numbers, with no guard.
Shape present(std::span<const Size> sizes);
Shape upper_bounds(std::span<const Size> sizes);

/// As for a `Shape`.
Size element_count(std::span<const Size> shape);
inline std::string to_string(std::span<const Size> shape) { return to_string(present(shape)); }

}  // namespace hekla

/// Messages show the present number.
template <>
struct std::formatter<hekla::Size> : std::formatter<std::int64_t> {
  auto format(hekla::Size size, std::format_context& context) const {
    return std::formatter<std::int64_t>::format(size.present(), context);
  }
};

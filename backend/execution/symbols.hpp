#pragma once

#include <map>
#include <string>

#include "backend/execution/polynomial.hpp"
#include "backend/execution/size.hpp"

namespace hekla {

struct Node;
class Symbols;

/// The least and the most that a size can be.
struct Bounds {
  std::int64_t least = 0;
  std::int64_t most = 0;
};

/// What a `Size` carries. There is one for each polynomial, so equal addresses mean equal sizes.
struct Formula {
  Symbols* owner = nullptr;
  const Polynomial* polynomial = nullptr;
  // What follows from the facts known at `revision`.
  mutable std::size_t revision = 0;
  mutable Size simplified;
  mutable Bounds bounds;
};

/// The numbers that sizes have in one run.
class SizeValues {
 public:
  std::int64_t operator()(Size size) const {
    return size.formula_ == nullptr ? size.number_ : size.formula_->polynomial->at(variables_);
  }
  Shape operator()(const Sizes& sizes) const;

 private:
  friend class Symbols;
  std::vector<std::int64_t> variables_;
};

/// The sizes of inputs that one plan leaves open, the formulas in them, and the guards under which the plan holds.
///
/// A formula is a polynomial in variables that are not negative: the open sizes, and quotients that leave a remainder.
/// Once a guard shows that an open size equals a number or a formula in the others, that takes its place everywhere.
class Symbols {
 public:
  Symbols() = default;
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;
  Symbols(Symbols&&) = delete;
  Symbols& operator=(Symbols&&) = delete;
  ~Symbols() = default;

  /// An open size, with its present number. All are added before any is computed with.
  Size add(std::string name, std::int64_t number, Bounds range);
  /// The node that is taken for the cause of the guards from here on.
  void blame(const Node* node) { cause_ = node; }
  /// Ends planning. From here on any number of threads may call the const members, and a new guard throws.
  void freeze();

  /// The sizes for a run whose open sizes have these numbers. Nothing if the plan does not hold for them.
  [[nodiscard]] std::optional<SizeValues> evaluate(std::span<const std::int64_t> numbers) const;
  /// A line for each open size and each further guard, such as "ids[1] from 65 to 128".
  [[nodiscard]] std::vector<std::string> describe() const;
  /// The first node that pinned an open size to one number, if any did.
  [[nodiscard]] const Node* pinning_node() const { return pinning_node_; }

 private:
  friend class Size;

  struct Variable {
    // Of an open size.
    std::string name;
    Bounds range;
    std::optional<Size> replacement;
    const Node* cause = nullptr;
    // Of a quotient.
    Size dividend;
    Size divisor;
  };
  enum class Relation : std::uint8_t { zero, not_zero, not_negative };
  using Guard = std::pair<const Formula*, Relation>;
  using Key = std::pair<const Formula*, std::int64_t>;

  Size build(char operation, Size a, Size b);
  bool is_equal(Size a, Size b);
  bool is_less(Size a, Size b);
  bool divides(Size factor, Size x);
  void pin(Size x);
  Size simplified(Size x);
  Bounds bounds_of(Size x);

  static Polynomial polynomial_of(Size x) { return x.formula_ ? *x.formula_->polynomial : Polynomial(x.number_); }
  static Key key_of(Size x) { return {x.formula_, x.number_}; }
  Size size_of(const Polynomial& polynomial);
  Size divide(Size dividend, Size divisor);
  /// Works out a formula's members again.
  void revise(const Formula& formula, Size x);
  Bounds variable_bounds(std::uint32_t number);
  void require(Size x, Relation relation);
  /// These two turn a guard into a fact about one open size, if they can.
  bool solve(const Polynomial& zero);
  bool narrow(const Polynomial& not_negative);
  void replace(std::uint32_t number, Size replacement);
  /// Must come before a new fact.
  void learn();
  [[nodiscard]] std::string text_of(const Polynomial& polynomial) const;

  std::vector<Variable> variables_;
  std::vector<std::int64_t> numbers_;  ///< The present one of each variable.
  std::size_t open_count_ = 0;
  std::map<Polynomial, Formula> formulas_;
  std::map<std::tuple<char, Key, Key>, Size> results_;
  std::map<std::pair<Key, Key>, Size> quotients_;
  std::vector<Guard> guards_;
  std::size_t revision_ = 1;
  const Node* cause_ = nullptr;
  const Node* pinning_node_ = nullptr;
  bool frozen_ = false;
};

}  // namespace hekla

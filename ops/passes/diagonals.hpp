#pragma once

#include <map>
#include <tuple>

#include "backend/execution/program.hpp"

namespace hekla {

/// The scores whose key, less their query, is from `first` to `last`. An end that is missing is open.
struct Diagonals {
  std::optional<Size> first;
  std::optional<Size> last;
};

/// An integer that is `query` times the query's number, plus `key` times the key's, plus `constant`.
struct LinearForm {
  std::int64_t query = 0;
  std::int64_t key = 0;
  Size constant = 0;
};

/// What is known of some elements: they are within these bounds, unless they are NaN.
struct Bounds {
  double low = 0;
  double high = 0;
  std::optional<LinearForm> form;

  [[nodiscard]] bool is_number() const { return low == high; }
};

/// Works out bounds of values that lie as attention's scores do, on some of their diagonals, without computing them:
/// interval arithmetic back through elementwise operations, to constants and positions.
class DiagonalBounds {
 public:
  explicit DiagonalBounds(const Program& program) : program_(program) {}

  /// Turns to scores of the shape [matrix, query, key], and forgets the edges.
  void look_at(Sizes scores);

  [[nodiscard]] bool varies_both_ways(const Value& x) const;
  Bounds of(const Value& x, const Diagonals& diagonals);
  /// Of an expression whose operands lie as the scores do.
  Bounds of(const Expression& expression, const Bounds& result, const Diagonals& diagonals);

  /// The diagonals after which something that has been looked at changes.
  [[nodiscard]] const std::vector<Size>& edges() const { return edges_; }

 private:
  /// The top left corner of a constant that is seen as a matrix: its tensor, row pitch, rows and columns.
  using Corner = std::tuple<TensorId, std::int64_t, std::int64_t, std::int64_t>;

  Bounds follow(const Value& x, const Diagonals& diagonals);
  Bounds evaluate(const Expression& expression, const Bounds& result, const Diagonals& diagonals);
  Bounds of_constant(const Value& x, const Diagonals& diagonals);
  /// Of all of a constant. If its elements count up by one, the form's constant is the first and its `key` is 1.
  const Bounds& of_table(const Value& x);
  /// Of each diagonal, from the lowest.
  const std::vector<Bounds>& of_corner(const Corner& corner, DataType type);
  Bounds compare(const Bounds& a, const Bounds& b, bool or_equal, const Diagonals& diagonals);
  void note_edge(const Size& edge);

  const Program& program_;
  Sizes scores_;
  std::vector<Size> edges_;
  // The layers of a model share their constants.
  std::map<TensorId, Bounds> tables_;
  std::map<Corner, std::vector<Bounds>> corners_;
  /// How many more values one question may look at.
  int budget_ = 0;
};

}  // namespace hekla

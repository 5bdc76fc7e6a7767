#pragma once

#include "backend/execution/encoder.hpp"

namespace hekla {

/// A value seen as a matrix in which some of its axes make up each row.
struct Rows {
  Rows(const Value& x, const Shape& axes);

  /// The other axes, then those of a row. Each group is in the order of memory.
  Shape order;
  Value ordered;
  /// How many of the ordered axes are the other ones.
  std::int64_t kept = 0;
  Size rows = 0;
  Size columns = 0;
};

/// Shares out a matrix among teams of threads, for the kernels built on shaders/rows.glsl.
class RowTeams {
 public:
  RowTeams(const Encoder& encoder, const Value& x, Size rows, Size columns);

  [[nodiscard]] std::int64_t lanes() const { return lanes_; }
  /// The columns that a team covers in one step.
  [[nodiscard]] std::int64_t stride() const { return team_ * lanes_; }

  /// Fills the hole of shaders/held_rows.glsl.
  void hold(Kernel& kernel) const;

  /// Adds the matrix as the operand `source`, and runs `teams_per_row` teams for each row.
  void dispatch(Encoder& encoder, Kernel kernel, Size teams_per_row = 1, std::string_view variant = {}) const;

 private:
  Value x_;
  Size rows_;
  Size columns_;
  bool interleaved_ = false;
  std::int64_t lanes_ = 1;
  std::int64_t team_ = 1;
};

}  // namespace hekla

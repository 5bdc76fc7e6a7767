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

/// Shares out a matrix among row groups of threads, for the kernels built on shaders/rows.glsl.
class RowGroups {
 public:
  RowGroups(const Encoder& encoder, const Value& x, Size rows, Size columns);

  [[nodiscard]] std::int64_t lanes() const { return lanes_; }
  /// The columns that a row group covers in one step.
  [[nodiscard]] std::int64_t stride() const { return row_group_ * lanes_; }

  /// Whether a row is short enough for shaders/held_rows.glsl.
  [[nodiscard]] bool can_hold() const;
  /// Defines `HELD` for shaders/held_rows.glsl.
  void hold(Kernel& kernel) const;

  /// Adds the matrix as the operand `source`, and runs `groups_per_row` row groups for each row.
  void dispatch(Encoder& encoder, Kernel kernel, Size groups_per_row = 1, std::string_view variant = {}) const;

 private:
  Value x_;
  Size rows_;
  Size columns_;
  bool interleaved_ = false;
  std::int64_t lanes_ = 1;
  std::int64_t row_group_ = 1;
};

}  // namespace hekla

#pragma once

#include "backend/execution/encoder.hpp"

namespace hekla {

/// Elements seen as [outer, length, groups, width], where a row is all those of one outer position and group. Images
/// with channels last have their pixels along the length, and `width` channels in each group.
struct RowLayout {
  Size outer = 1;
  Size length = 1;
  Size groups = 1;
  std::int64_t width = 1;

  /// A wider group is as good as a row that lies in one piece.
  static constexpr std::int64_t most_width = 128;

  /// Of a shape whose marked axes make up each row. Nothing if they alternate with the others more often than this.
  static std::optional<RowLayout> of(const Sizes& shape, const std::vector<bool>& in_row);

  [[nodiscard]] Size rows() const { return outer * groups; }
  [[nodiscard]] Size columns() const { return length * width; }
  [[nodiscard]] Size channels() const { return groups * width; }
  /// Whether the rows follow each other whole.
  [[nodiscard]] bool is_plain() const { return always_equal(groups, 1) && width == 1; }
  [[nodiscard]] std::string describe() const;
};

/// Shares out rows that are long, or that lie across memory, for the kernels built on shaders/split_rows.glsl. Where
/// they are too few to occupy the device, each is split among workgroups, which then leave a partial result each.
class SplitRows {
 public:
  /// With `whole`, no row is split.
  SplitRows(const Encoder& encoder, const Value& x, const RowLayout& layout, bool whole = false);

  /// As the kernel sees it: a plain row is a group as wide as a word.
  [[nodiscard]] const RowLayout& layout() const { return layout_; }
  [[nodiscard]] Sizes extents() const { return {layout_.outer, layout_.length, layout_.channels()}; }
  [[nodiscard]] std::int64_t lanes() const { return lanes_; }
  /// The rows that one thread has a share of.
  [[nodiscard]] std::int64_t slots() const { return lanes_ / span_; }
  /// How many partial results a row has.
  [[nodiscard]] std::int64_t pieces() const { return parts_ * pieces_across(); }

  /// What a kernel stores its partial results as: [outer, part, slot among all].
  [[nodiscard]] Sizes partial_extents() const { return {layout_.outer, parts_, layout_.groups * pieces_across()}; }
  /// Partial results [row, piece, …] in that order.
  [[nodiscard]] Value as_stored(const Value& partials) const;

  /// The same division of the work, for a part of the length.
  [[nodiscard]] SplitRows with_length(Size length) const;
  /// Adds `x` as the operand `source`, and runs the kernel.
  void dispatch(Encoder& encoder, Kernel kernel, const Value& x, std::string_view variant) const;

 private:
  [[nodiscard]] std::int64_t pieces_across() const { return layout_.width / span_ / chunk_; }
  [[nodiscard]] Size words() const { return layout_.channels() / (lanes_ * chunk_); }

  RowLayout layout_;
  std::int64_t lanes_ = 1;
  std::int64_t span_ = 1;   ///< The lanes that are in one row.
  std::int64_t chunk_ = 1;  ///< The words of each position that a row group takes.
  std::int64_t row_group_ = 1;
  std::int64_t threads_ = 1;
  std::int64_t parts_ = 1;
  std::int64_t together_ = 1;
  bool shuffles_ = false;
};

}  // namespace hekla

#include "ops/rows.hpp"

#include <algorithm>

namespace hekla {
namespace {

constexpr std::int64_t usual_threads = 128;
constexpr std::uint32_t most_threads = 512;
constexpr std::int64_t most_held = 4;
constexpr std::int64_t many_rows = 4096;

}  // namespace

Rows::Rows(const Value& x, const Shape& axes) : order(memory_order(x)) {
  std::vector<bool> in_row(x.shape.size());
  for (const std::int64_t axis : axes) in_row[x.axis(axis)] = true;
  kept = std::ranges::stable_partition(order, [&](std::int64_t axis) { return !in_row[axis]; }).begin() - order.begin();
  ordered = permute(x, order);
  rows = ordered.count(0, kept);
  columns = ordered.count(kept, x.rank());
}

RowGroups::RowGroups(const Encoder& encoder, const Value& x, Size rows, Size columns)
    : x_(x), rows_(rows), columns_(columns) {
  if (const auto axes = runs_by_axis(x, {rows, columns})) {
    interleaved_ = !(*axes)[0].empty() && (*axes)[0].back().stride == 1;
  }
  if (interleaved_) {
    row_group_ = rows.upper_bound() >= 2 * usual_threads * encoder.capabilities().compute_units ? 1 : 8;
    return;
  }
  // Few sizes of row group, so that rows of any length need few pipelines. Where there are rows enough to be bound by
  // memory, the smallest that holds one leaves the fewest threads idle.
  const bool many =
      rows.upper_bound() >= std::max<std::int64_t>(usual_threads * encoder.capabilities().compute_units, many_rows);
  lanes_ = lanes_for(columns, encoder.tensor(x).format || bits_of(encoder.tensor(x).storage) <= 16 ? 8 : 4);
  if (lanes_ < 4 && !many) lanes_ = 1;
  for (std::uint32_t row_group = 1; row_group <= most_threads; row_group *= 2) {
    if (!many && row_group != 4 && row_group != 32 && row_group != 128 && row_group != most_threads) continue;
    if (row_group <= encoder.capabilities().invocations) row_group_ = row_group;
    // Whole words from a single thread would each be half a sector of memory.
    if (can_hold() && (row_group > 1 || lanes_ < 4 || columns.upper_bound() <= lanes_)) break;
  }
}

bool RowGroups::can_hold() const { return columns_.upper_bound() <= most_held * stride(); }

void RowGroups::hold(Kernel& kernel) const { kernel.define("HELD", divide_up(columns_.upper_bound(), stride())); }

void RowGroups::dispatch(Encoder& encoder, Kernel kernel, Size groups_per_row, std::string_view variant) const {
  kernel.read("source", x_, {rows_, columns_}, lanes_);
  kernel.pass("ROWS", rows_);
  kernel.pass("COLUMNS", columns_);
  kernel.define("ROW_GROUP_SIZE", row_group_);
  kernel.define_flag("INTERLEAVED", interleaved_);
  // Shuffles of 64-bit integers would need a feature of their own.
  if (encoder.capabilities().subgroup_size != 0 && (is_float(x_.type) || bits_of(x_.type) < 64)) kernel.use_subgroups();
  const std::int64_t threads = std::max(usual_threads, row_group_);
  encoder.dispatch(std::move(kernel), threads, divide_up(rows_ * groups_per_row, threads / row_group_), variant);
}

}  // namespace hekla

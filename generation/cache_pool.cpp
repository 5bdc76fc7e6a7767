#include "generation/cache_pool.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"
#include "hekla/error.hpp"

namespace hekla {
namespace {

constexpr std::int64_t least_room = 128;

/// With a quarter to spare, so that moving costs a constant time for each token.
std::int64_t with_room(std::int64_t rows) { return round_up(rows + std::max(rows / 4, least_room), least_room); }

/// Each size of the pool has its own plans, so sizes are half an octave apart.
std::int64_t pool_size(std::int64_t rows) {
  const auto power = next_power_of_two(rows);
  return rows <= power / 4 * 3 ? power / 4 * 3 : power;
}

}  // namespace

CachePool::CachePool(vulkan::Device device, std::vector<std::uint64_t> row_bytes, std::function<void()> retire)
    : device_(std::move(device)),
      pools_(make_pools(device_)),
      row_bytes_(std::move(row_bytes)),
      token_bytes_(std::reduce(row_bytes_.begin(), row_bytes_.end())),
      retire_(std::move(retire)) {}

bool CachePool::is_free(const Extent& extent, std::optional<SequenceId> owner) const {
  return extent.start + extent.rows <= rows_ && std::ranges::all_of(extents_, [&](const auto& entry) {
           const auto& [sequence, other] = entry;
           return sequence == owner || other.start + other.rows <= extent.start ||
                  extent.start + extent.rows <= other.start;
         });
}

void CachePool::reserve(SequenceId sequence, std::int64_t rows, std::int64_t kept) {
  const auto found = extents_.find(sequence);
  const Extent old = found == extents_.end() ? Extent() : found->second;
  if (rows <= old.rows) return;
  const std::int64_t wanted = with_room(rows);
  if (is_free({old.start, wanted}, sequence)) {
    extents_[sequence] = {old.start, wanted};
    return;
  }
  std::vector<std::int64_t> starts{0};
  for (const Extent& other : std::views::values(extents_)) starts.push_back(other.start + other.rows);
  for (const std::int64_t start : starts) {
    if (!is_free({start, wanted}, kept == 0 ? std::optional(sequence) : std::nullopt)) continue;
    if (kept > 0) move(std::array{Move{old.start, start, kept}}, buffers_);
    extents_[sequence] = {start, wanted};
    return;
  }
  Extents all = extents_;
  all[sequence].rows = wanted;
  repack(std::move(all));
}

void CachePool::release(SequenceId sequence) {
  extents_.erase(sequence);
  std::int64_t used = 0;
  for (const Extent& extent : std::views::values(extents_)) used += extent.rows;
  if (4 * used > rows_) return;
  try {
    repack(extents_);
  } catch (const Error& error) {
    // The larger buffers still serve.
    if (error.cause() != Cause::out_of_memory) throw;
  }
}

void CachePool::copy(SequenceId from, SequenceId to, std::int64_t rows) {
  move(std::array{Move{start_of(from), start_of(to), rows}}, buffers_);
}

void CachePool::repack(Extents wanted) {
  std::vector<Move> moves;
  std::int64_t used = 0;
  for (auto& [sequence, extent] : wanted) {
    extent.start = std::exchange(used, used + extent.rows);
    if (const auto old = extents_.find(sequence); old != extents_.end())
      moves.push_back({old->second.start, extent.start, old->second.rows});
  }
  const std::int64_t rows = used == 0 ? 0 : pool_size(used);
  std::vector<vulkan::Range> buffers;
  try {
    if (rows * token_bytes_ > device_.info().memory_bytes) throw Error("", Cause::out_of_memory);
    for (const std::uint64_t bytes : row_bytes_) {
      if (rows > 0) buffers.push_back(allocate(device_, rows * bytes, vulkan::Memory::device, "key-value cache"));
    }
  } catch (const Error& error) {
    if (error.cause() != Cause::out_of_memory) throw;
    throw Error(formatted("a cache of {} tokens takes {} MiB, which do not fit beside the model in the {} MiB of {}",
                          rows, rows * token_bytes_ >> 20, device_.info().memory_bytes >> 20, device_.info().name),
                Cause::out_of_memory);
  }
  move(moves, buffers);
  retire_();
  buffers_ = std::move(buffers);
  rows_ = rows;
  extents_ = std::move(wanted);
}

void CachePool::move(std::span<const Move> moves, std::span<const vulkan::Range> targets) const {
  if (moves.empty()) return;
  vulkan::Commands commands(pools_);
  for (std::size_t cache = 0; cache < targets.size(); ++cache) {
    const std::uint64_t each = row_bytes_[cache];
    for (const auto& [from, to, rows] : moves)
      commands.copy(buffers_[cache].part(from * each, rows * each), targets[cache].part(to * each, rows * each));
  }
  commands.run();
}

}  // namespace hekla

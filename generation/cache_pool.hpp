#pragma once

#include <map>

#include "backend/vulkan/commands.hpp"
#include "hekla/generator.hpp"

namespace hekla {

/// The key-value caches of all sequences: a buffer for each cache, with a row for each token. A sequence has the same
/// run of rows in all of them, with some room to grow. The buffers grow and shrink with the rows in use.
class CachePool {
 public:
  /// `retire` is called before the buffers are replaced.
  CachePool(vulkan::Device device, std::vector<std::uint64_t> row_bytes, std::function<void()> retire);

  /// Gives a sequence room for `rows`, and keeps its first `kept`. It may move any sequence. A failure changes nothing.
  void reserve(SequenceId sequence, std::int64_t rows, std::int64_t kept);
  void release(SequenceId sequence);
  /// Copies the first rows of one sequence to another, which has room for them.
  void copy(SequenceId from, SequenceId to, std::int64_t rows);

  [[nodiscard]] std::int64_t start_of(SequenceId sequence) const { return extents_.at(sequence).start; }
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] const std::vector<vulkan::Range>& buffers() const { return buffers_; }
  [[nodiscard]] std::uint64_t bytes() const { return rows_ * token_bytes_; }

 private:
  struct Extent {
    std::int64_t start = 0;
    std::int64_t rows = 0;
  };
  using Extents = std::map<SequenceId, Extent>;
  struct Move {
    std::int64_t from = 0;
    std::int64_t to = 0;
    std::int64_t rows = 0;
  };

  /// Whether rows are within the pool, and used by no sequence but perhaps `owner`.
  [[nodiscard]] bool is_free(const Extent& extent, std::optional<SequenceId> owner) const;
  /// Moves the sequences side by side into new buffers, with the sizes that `wanted` gives them.
  void repack(Extents wanted);
  void move(std::span<const Move> moves, std::span<const vulkan::Range> targets) const;

  vulkan::Device device_;
  std::shared_ptr<vulkan::Pools> pools_;
  std::vector<std::uint64_t> row_bytes_;
  std::uint64_t token_bytes_;
  std::function<void()> retire_;
  std::int64_t rows_ = 0;
  std::vector<vulkan::Range> buffers_;
  Extents extents_;
};

}  // namespace hekla

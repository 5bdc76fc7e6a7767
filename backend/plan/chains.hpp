#pragma once

#include "backend/execution/split_axes.hpp"
#include "backend/plan/intervals.hpp"
#include "backend/plan/work.hpp"

namespace hekla {

/// Operations that can run band by band.
struct Chain {
  /// Those that write one tensor which exists whole.
  std::vector<std::size_t> last;
  /// Those before them, whose results exist only in bands. Without any, this is a single operation that runs as it is.
  std::vector<std::size_t> inner;
  /// Of all tensors that exist whole meanwhile.
  std::uint64_t whole_bytes = 0;
};

/// All of a program's work, in an order in which it can run. An inner operation may be in several chains.
struct Chains {
  std::vector<Chain> chains;
  /// For each tensor, whether it exists only in bands.
  std::vector<bool> banded;

  [[nodiscard]] std::uint64_t most_whole_bytes() const;
};

/// Whether a tensor has more elements than a kernel can count, or more bytes than one buffer can hold.
bool is_oversized(const DeviceTensor& tensor, std::uint64_t buffer_bytes);

/// The halves of an operation that read the least of the tensors that are `banded`. Nothing if none read less.
std::optional<Halves> halves_for_bands(const Operation& operation, const std::vector<bool>& banded);

/// Cuts a program's work into chains. What passes a cut exists whole, so the fewer the cuts, the less memory that
/// takes, and the wider the halos that neighbouring bands both compute.
class ChainFinder {
 public:
  /// Both must outlive this. Refuses a tensor that has too many elements and must exist whole.
  ChainFinder(const Program& program, const Work& work, std::uint64_t buffer_bytes);

  /// Falling values for `cut`, from one that leaves all tensors whole to one that makes as few whole as can be.
  [[nodiscard]] std::vector<std::uint64_t> thresholds() const;
  /// Cuts between any two operations where no more than so many bytes pass, and no oversized tensor that needs not.
  [[nodiscard]] Chains cut(std::uint64_t threshold) const;

 private:
  /// The first and the last operation that use a tensor, by their place in the order.
  struct Span {
    std::size_t first = 0;
    std::size_t last = 0;
  };

  void find_bandable();
  void rule_out_if_wide(TensorId tensor, const Interval& needed);
  void rule_out_wide_reads(const Operation& operation);
  void check_whole_tensors() const;
  void find_passing_bytes(std::uint64_t buffer_bytes);
  void find_inner(Chain& chain, const std::vector<bool>& banded) const;
  void count_whole_bytes(Chains& chains) const;

  const Program& program_;
  const Work& work_;
  std::vector<bool> bandable_;
  /// Of each live operation in the order.
  std::vector<std::size_t> places_;
  std::map<TensorId, Span> spans_;
  /// Between each place and the next.
  std::vector<std::uint64_t> passing_bytes_;
};

}  // namespace hekla

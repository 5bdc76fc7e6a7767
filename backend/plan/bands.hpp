#pragma once

#include "backend/plan/chains.hpp"

namespace hekla {

/// Parts of a chain's operations that make a part of its result, halos included.
struct Band {
  std::vector<Operation> operations;
  /// What it holds of each banded tensor.
  std::map<TensorId, Interval> held;
  /// The most of that which is needed at once.
  std::uint64_t bytes = 0;
  bool oversized = false;
};

/// A program's chains, each divided into bands.
class Banding {
 public:
  /// Halves each chain until it has room beside the tensors that are whole, or until that gains little. `program` and
  /// `work` must outlive this.
  Banding(const Program& program, const Work& work, Chains chains, std::uint64_t room, std::uint64_t buffer_bytes);

  /// An estimate of the activations, before any kernel's own scratch and before concatenations are nested.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  /// Adds the bands to a copy of the program, each as a stage with tensors of its own, and returns what is then to do.
  [[nodiscard]] Work add_to(Program& copy) const;

 private:
  [[nodiscard]] Band band_of(const Chain& chain, std::vector<Operation> last) const;
  void measure(Band& band) const;
  void divide(std::size_t number, Band band, std::size_t last_count, std::uint64_t allowed, std::size_t most_bands);

  const Program& program_;
  const Work& work_;
  Chains chains_;
  std::uint64_t buffer_bytes_;
  /// For each chain.
  std::vector<std::vector<Band>> bands_;
  std::uint64_t bytes_ = 0;
};

}  // namespace hekla

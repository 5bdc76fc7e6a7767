#pragma once

#include <span>
#include <vector>

#include "backend/execution/program.hpp"

namespace hekla {

/// How far values may stray from what halves hold well. Each level asks for all that those before it do.
enum class Magnitude : std::uint8_t {
  bounded,   ///< Near ±1 at most, as sines and probabilities are.
  ordinary,  ///< An activation or a weight.
  scale,     ///< A statistic, an exponential, a count or a guard against zero: fp32, unless a matmul rounds it.
  total,     ///< A long sum, which a matmul must not round either.
  extreme,   ///< A square, or a constant past ±65504. Unlike a total, it stays so through arithmetic.
};

/// What a tensor or a term holds, as far as the operations that make it tell.
struct Contents {
  Magnitude range = Magnitude::bounded;
  /// It depends on an input.
  bool varies = false;
  /// It depends on the result of a matmul, a convolution or an embedding.
  bool activation = false;
  /// It is made from integers that halves may not hold, and from no activation since.
  bool position = false;
  /// It lies between a cast up from 16 bits and the cast back.
  bool cast_up = false;

  void include(const Contents& other);
  /// Whether a matmul that reads it must compute in fp32.
  [[nodiscard]] bool forbids_rounding() const { return range >= Magnitude::total || position || cast_up; }

  bool operator==(const Contents&) const = default;
};

/// The forward half of the precision analysis: the contents of each tensor that the live operations read or write.
/// `operands` marks the tensors whose elements a matmul reads, directly or through copies.
std::vector<Contents> infer_contents(const Program& program, std::span<const std::size_t> live,
                                     const std::vector<bool>& operands);

/// Calls `visit(from, to)` for each copy that the end of a loop makes: next values to states, results to outputs.
/// False if the operation is no such end.
bool for_each_loop_copy(const Program& program, const Operation& operation,
                        const std::function<void(const Value& from, const Value& to)>& visit);

}  // namespace hekla

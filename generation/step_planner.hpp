#pragma once

#include "backend/plan/lowering.hpp"
#include "generation/decoder.hpp"
#include "generation/step_rules.hpp"
#include "runtime/executable.hpp"

namespace hekla {

enum class StepOutput : std::uint8_t {
  tokens,
  tokens_and_logits,
  all_logits,  ///< Of every position, with no sampling.
};

/// The sizes of one run. Those of a decoder that batches leave `start` and `past` at 0.
struct StepSizes {
  std::int64_t batch = 1;
  std::int64_t tokens = 1;
  std::int64_t start = 0;
  std::int64_t past = 0;
};

/// What the runs of one plan have in common.
struct StepKind {
  // The ends of ranges.
  std::int64_t batch = 1;
  std::int64_t tokens = 1;
  std::int64_t past = 0;
  std::int64_t longest = 0;

  std::int64_t pool_rows = 0;
  bool is_long = false;
  bool penalizes = false;
  StepOutput output = StepOutput::tokens;

  bool operator==(const StepKind&) const = default;
};

/// The end of the range of plans that a size falls in. 0 and 1 are ranges of their own.
std::int64_t batch_range(std::int64_t sequences);
std::int64_t chunk_range(std::int64_t tokens);
std::int64_t length_range(std::int64_t length);

/// Makes the plans of a decoder, and owns their weights. A plan's inputs are those of `StepLowering`, the sampling
/// settings, the bits of the tokens seen, and the pools. Its outputs are the tokens, the logits or both, and the pools.
class StepPlanner {
 public:
  StepPlanner(const Graph& model, Gpu gpu, const GeneratorOptions& options);

  [[nodiscard]] const Decoder& decoder() const { return decoder_; }
  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  [[nodiscard]] std::int64_t vocabulary() const { return vocabulary_; }
  /// What one token takes of each pool.
  [[nodiscard]] const std::vector<std::uint64_t>& row_bytes() const { return row_bytes_; }
  /// The most tokens that the model says a sequence may have, or has rotary angles for.
  [[nodiscard]] std::optional<std::int64_t> context_length() const { return context_length_; }
  [[nodiscard]] std::uint64_t weight_bytes() const { return weights_.bytes(); }

  std::unique_ptr<const Executable> plan(const StepKind& kind, const StepSizes& sizes,
                                         const std::function<void()>& checkpoint);
  /// The numbers of a plan's open sizes.
  [[nodiscard]] std::vector<std::int64_t> open_numbers(const StepKind& kind, const StepSizes& sizes) const;

 private:
  void lower_step(Program& program, const StepKind& kind, const StepSizes& sizes,
                  const std::function<void()>& checkpoint);
  void survey();

  Decoder decoder_;
  Gpu gpu_;
  const GeneratorOptions& options_;
  StepLowering step_;
  Registry registry_;
  Wirings wirings_;
  Weights weights_;
  std::int64_t vocabulary_ = 0;
  std::vector<std::uint64_t> row_bytes_;
  std::optional<std::int64_t> context_length_;
};

}  // namespace hekla

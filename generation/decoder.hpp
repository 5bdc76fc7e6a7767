#pragma once

#include "hekla/generator.hpp"
#include "hekla/graph.hpp"

namespace hekla {

/// The domain of the operators in generation/step_rules.hpp.
constexpr std::string_view step_domain = "hekla.generation";

/// A decoder's graph, rewritten for a generator. It has no inputs: nodes of `step_domain` stand for them, and keep its
/// caches in pools. Its first output is the logits, and any others only write to caches.
struct Decoder {
  /// Throws if the graph does not have a decoder's inputs and outputs.
  explicit Decoder(const Graph& model);

  Graph graph;
  DataType token_type = DataType::int64;
  DataType position_type = DataType::int32;
  std::size_t caches = 0;
  /// Whether sequences of different lengths can share a run.
  bool batches = true;
  /// A sequence of more tokens than this has other rotary angles at all its positions, as under LongRoPE.
  std::optional<std::int64_t> long_after;
  std::optional<std::int64_t> context_length;
  std::vector<Token> end_tokens;
};

}  // namespace hekla

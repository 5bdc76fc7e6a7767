#pragma once

#include "converter/checkpoint/rotary.hpp"
#include "converter/checkpoint/settings.hpp"
#include "converter/checkpoint/weights.hpp"

namespace hekla::checkpoint {

/// How a family of models differs from Llama. Biases and experts are there wherever their tensors are.
struct Architecture {
  std::string_view name;        ///< In GGUF.
  std::string_view model_type;  ///< In `config.json`.
  /// In GGUF, its queries and keys are reordered so that neighbouring features turn together.
  bool interleaved_in_gguf = false;
  bool norms_queries_and_keys = false;
  /// Q, K and V are one tensor, as are the gate and the up projection.
  bool joins_projections = false;
  /// Scaled embeddings, GELU, a norm after attention and the feed-forward network too, and five local layers in six.
  bool is_gemma = false;
};

constexpr std::array<Architecture, 6> architectures{{
    {.name = "llama", .model_type = "llama", .interleaved_in_gguf = true},
    {.name = "qwen2", .model_type = "qwen2"},
    {.name = "qwen3", .model_type = "qwen3", .norms_queries_and_keys = true},
    {.name = "qwen3moe", .model_type = "qwen3_moe", .norms_queries_and_keys = true},
    {.name = "gemma3", .model_type = "gemma3_text", .norms_queries_and_keys = true, .is_gemma = true},
    {.name = "phi3", .model_type = "phi3", .joins_projections = true},
}};

/// What a kind of file calls the tensors, without `.weight` or `.bias`. A layer's follow `layer` and its number.
struct TensorNames {
  std::string embedding, final_norm, head, layer;
  std::string attention_norm, query, key, value, joined_attention, query_norm, key_norm, output, post_attention_norm;
  std::string feed_forward_norm, gate, up, joined_gate_up, down, post_feed_forward_norm, router;
  /// Gate, up and down. With `expert`, each expert has tensors of its own, which follow that and its number.
  std::array<std::string, 3> expert_layers;
  std::string expert;
};

/// All that the one decoder needs to know of a model, other than its tensors.
struct Description {
  Architecture architecture;
  TensorNames names;
  std::int64_t width = 0;
  std::int64_t feed_forward_width = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_size = 0;
  std::int64_t context_length = 0;
  /// For each layer, the keys that a query sees; 0 for all.
  std::vector<std::int64_t> windows;
  double epsilon = 0;
  double attention_scale = 0;
  double attention_soft_cap = 0;
  double logit_soft_cap = 0;
  /// The norms' weights are stored less one.
  bool offsets_norms = false;

  std::int64_t experts = 0;
  std::int64_t chosen_experts = 0;
  std::int64_t expert_width = 0;
  bool normalizes_routing = true;

  bool interleaved = false;
  std::optional<Rotary> rotary;
  std::optional<Rotary> local_rotary;  ///< For the layers with a window, if they have their own.
  std::optional<Rotary> long_rotary;   ///< LongRoPE's, for sequences of over `trained_length` tokens.
  std::int64_t trained_length = 0;

  std::vector<std::int64_t> end_tokens;
};

/// These add what Hekla lacks to the refusals, and give nothing for an architecture that it lacks.
std::optional<Description> describe_gguf(const Json& metadata, Weights& weights);
std::optional<Description> describe_config(const Json& config, const Json& generation_config, Weights& weights);

/// The architecture whose `naming` is `name`. Otherwise that is refused.
const Architecture* find_architecture(std::string_view Architecture::* naming, std::string_view name, Weights& weights);

/// For each of so many layers, `window`; but 0 for every layer whose number, from 1, is a multiple of a `period`.
std::vector<std::int64_t> layer_windows(std::int64_t layers, std::int64_t window, std::int64_t period = 0);

}  // namespace hekla::checkpoint

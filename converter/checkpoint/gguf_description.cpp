// A decoder as GGUF's metadata describes it.

#include <algorithm>
#include <cmath>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "converter/checkpoint/description.hpp"

namespace hekla::checkpoint {
namespace {

TensorNames gguf_names() {
  return {.embedding = "token_embd",
          .final_norm = "output_norm",
          .head = "output",
          .layer = "blk.",
          .attention_norm = "attn_norm",
          .query = "attn_q",
          .key = "attn_k",
          .value = "attn_v",
          .joined_attention = "attn_qkv",
          .query_norm = "attn_q_norm",
          .key_norm = "attn_k_norm",
          .output = "attn_output",
          .post_attention_norm = "post_attention_norm",
          .feed_forward_norm = "ffn_norm",
          .gate = "ffn_gate",
          .up = "ffn_up",
          .joined_gate_up = "ffn_up",
          .down = "ffn_down",
          .post_feed_forward_norm = "post_ffw_norm",
          .router = "ffn_gate_inp",
          .expert_layers = {"ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"}};
}

/// Returns whether the file has such a tensor.
bool divide_by_tensor(Rotary& rotary, const std::string& name, Weights& weights) {
  if (weights.find(name) == nullptr) return false;
  const std::optional<Tensor>& stored = weights.take(name, {std::ssize(rotary.frequencies)}).stored;
  if (!stored || stored->type() != DataType::float32) fail("tensor \"{}\" must be F32", name);
  rotary.divide(std::vector<double>(stored->values<float>().begin(), stored->values<float>().end()));
  return true;
}

void describe_gguf_rotary(Settings& own, Weights& weights, Description& model) {
  const std::int64_t size = own.size("rope.dimension_count", model.head_size);
  Rotary rotary(own.positive("rope.freq_base", 10000), size, model.head_size);
  rotary.magnitude = own.positive("rope.scaling.attn_factor", 1);
  model.trained_length = own.size("rope.scaling.original_context_length", model.context_length);
  const double factor = own.positive("rope.scaling.factor", own.positive("rope.scale_linear", 1));
  if (const std::string scaling = own.text("rope.scaling.type", "linear"); scaling == "yarn") {
    rotary.scale_by_yarn(factor, static_cast<double>(model.trained_length),
                         own.positive("rope.scaling.yarn_beta_slow", 1),
                         own.positive("rope.scaling.yarn_beta_fast", 32));
  } else if (scaling == "linear") {
    rotary.scale_linearly(factor);
  } else if (scaling != "none" && scaling != "longrope") {
    weights.refusals().add("Hekla lacks this kind of rotary scaling", formatted("\"{}\"", scaling));
  }
  divide_by_tensor(rotary, "rope_freqs.weight", weights);
  if (Rotary stretched = rotary; divide_by_tensor(stretched, "rope_factors_long.weight", weights))
    model.long_rotary = stretched;
  divide_by_tensor(rotary, "rope_factors_short.weight", weights);
  model.rotary = std::move(rotary);
  if (model.architecture.is_gemma)
    model.local_rotary = Rotary(own.positive("rope.freq_base_swa", 10000), size, model.head_size);
}

/// A file names one end token or two, and often not the one that ends a turn. Readers know those by their text.
std::vector<std::int64_t> gguf_end_tokens(const Json& metadata) {
  static const std::set<std::string_view> ends{"<|eot_id|>",    "<|eom_id|>", "<|end_of_text|>", "<|im_end|>",
                                               "<|endoftext|>", "<|end|>",    "<end_of_turn>"};
  Settings tokenizer(metadata, "tokenizer.ggml.");
  std::set<std::int64_t> tokens;
  for (const std::string_view key : {"eos_token_id", "eot_token_id", "eom_token_id"}) {
    if (tokenizer.find(key) != nullptr) tokens.insert(tokenizer.count(key));
  }
  for (std::int64_t token = 0; const std::string& text : tokenizer.texts("tokens")) {
    if (ends.contains(text)) tokens.insert(token);
    ++token;
  }
  return {tokens.begin(), tokens.end()};
}

}  // namespace

std::optional<Description> describe_gguf(const Json& metadata, Weights& weights) {
  const std::string name = Settings(metadata).text("general.architecture");
  const Architecture* const architecture = find_architecture(&Architecture::name, name, weights);
  if (architecture == nullptr) return std::nullopt;
  Settings own(metadata, name + ".");
  Description model{.architecture = *architecture,
                    .names = gguf_names(),
                    .width = own.size("embedding_length"),
                    .feed_forward_width = own.count("feed_forward_length"),
                    .heads = own.size("attention.head_count"),
                    .context_length = own.size("context_length"),
                    .epsilon = own.positive("attention.layer_norm_rms_epsilon"),
                    .attention_soft_cap = own.positive("attn_logit_softcapping", 0),
                    .logit_soft_cap = own.positive("final_logit_softcapping", 0),
                    .experts = own.count("expert_count"),
                    .chosen_experts = own.count("expert_used_count"),
                    .interleaved = architecture->interleaved_in_gguf,
                    .end_tokens = gguf_end_tokens(metadata)};
  model.kv_heads = own.size("attention.head_count_kv", model.heads);
  model.head_size = own.size("attention.key_length", model.width / model.heads);
  model.expert_width = own.size("expert_feed_forward_length", model.feed_forward_width);
  const std::int64_t layers = own.size("block_count");
  const std::int64_t period = architecture->is_gemma ? own.size("attention.sliding_window_pattern", 6) : 0;
  model.windows = layer_windows(layers, own.count("attention.sliding_window"), period);
  describe_gguf_rotary(own, weights, model);

  // The file does not record that Gemma 3's largest model, alone, scales its queries by another size.
  constexpr std::int64_t largest_gemma_layers = 62;
  const std::int64_t scaled_size =
      architecture->is_gemma && layers == largest_gemma_layers ? model.width / model.heads : model.head_size;
  model.attention_scale = 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(scaled_size, 1)));

  // The tensors' shapes settle these.
  for (const std::string_view key :
       {"vocab_size", "attention.value_length", "expert_shared_feed_forward_length", "rope.scaling.finetuned"}) {
    own.find(key);
  }
  own.refuse_unread(weights.refusals());
  return model;
}

}  // namespace hekla::checkpoint

// A decoder as a publisher's config.json describes it, in the forms that transformers 4 and 5 write.

#include <algorithm>
#include <cmath>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "converter/checkpoint/description.hpp"

namespace hekla::checkpoint {
namespace {

TensorNames publisher_names(const Architecture& architecture, const Weights& weights) {
  // Beside an encoder of images, the decoder has either of two places.
  std::string body = "model.";
  std::string head = "lm_head";
  if (weights.find("model.language_model.embed_tokens.weight") != nullptr) body = "model.language_model.";
  if (weights.find("language_model.model.embed_tokens.weight") != nullptr) {
    body = "language_model.model.";
    head = "language_model.lm_head";
  }
  return {.embedding = body + "embed_tokens",
          .final_norm = body + "norm",
          .head = head,
          .layer = body + "layers.",
          .attention_norm = "input_layernorm",
          .query = "self_attn.q_proj",
          .key = "self_attn.k_proj",
          .value = "self_attn.v_proj",
          .joined_attention = "self_attn.qkv_proj",
          .query_norm = "self_attn.q_norm",
          .key_norm = "self_attn.k_norm",
          .output = "self_attn.o_proj",
          .post_attention_norm = "post_attention_layernorm",
          .feed_forward_norm = architecture.is_gemma ? "pre_feedforward_layernorm" : "post_attention_layernorm",
          .gate = "mlp.gate_proj",
          .up = "mlp.up_proj",
          .joined_gate_up = "mlp.gate_up_proj",
          .down = "mlp.down_proj",
          .post_feed_forward_norm = "post_feedforward_layernorm",
          .router = "mlp.gate",
          .expert_layers = {"gate_proj", "up_proj", "down_proj"},
          .expert = "mlp.experts."};
}

/// Gemma 3's files leave out what its class in transformers assumes.
std::optional<std::int64_t> for_gemma(const Description& model, std::int64_t size) {
  return model.architecture.is_gemma ? std::optional(size) : std::nullopt;
}

Rotary config_rotary(Settings& config, Settings rope, double base, Weights& weights, Description& model) {
  const double share =
      std::min(rope.positive("partial_rotary_factor", config.positive("partial_rotary_factor", 1)), 2.0);
  const auto size = static_cast<std::int64_t>(static_cast<double>(model.head_size) * share);
  Rotary rotary(rope.positive("rope_theta", base), size, model.head_size);
  constexpr std::string_view trained_key = "original_max_position_embeddings";
  const std::int64_t length = config.size(trained_key, rope.size(trained_key, model.context_length));
  const auto trained = static_cast<double>(length);
  const std::string scaling = rope.text("rope_type", rope.text("type", "default"));
  if (scaling == "linear") {
    rotary.scale_linearly(rope.positive("factor"));
  } else if (scaling == "llama3") {
    rotary.scale_slow_pairs(rope.positive("factor"), trained, rope.positive("low_freq_factor"),
                            rope.positive("high_freq_factor"));
  } else if (scaling == "yarn" && !model.architecture.joins_projections) {
    rotary.scale_by_yarn(rope.positive("factor"), trained, rope.positive("beta_slow", 1),
                         rope.positive("beta_fast", 32));
    rotary.magnitude = rope.positive("attention_factor", rotary.magnitude);
  } else if (scaling == "longrope" || scaling == "su" || scaling == "yarn") {
    // Phi-3 has called it by all three names.
    const double factor = std::max(rope.positive("factor", static_cast<double>(model.context_length) / trained), 1.0);
    rotary.magnitude =
        rope.positive("attention_factor", std::sqrt(1 + std::log(factor) / std::log(std::max(trained, 2.0))));
    model.trained_length = length;
    model.long_rotary.emplace(rotary).divide(rope.numbers("long_factor"));
    rotary.divide(rope.numbers("short_factor"));
  } else if (scaling != "default") {
    weights.refusals().add("Hekla lacks this kind of rotary scaling", formatted("\"{}\"", scaling));
    return rotary;
  }
  rope.refuse_unread(weights.refusals());
  return rotary;
}

void describe_config_rotary(Settings& config, Weights& weights, Description& model) {
  Settings rope = config.within(config.find("rope_parameters") == nullptr ? "rope_scaling" : "rope_parameters");
  const bool gemma = model.architecture.is_gemma;
  if (gemma) {
    const double base = config.positive("rope_local_base_freq", 10000);
    model.local_rotary = config_rotary(config, rope.within("sliding_attention"), base, weights, model);
    if (rope.find("full_attention") != nullptr) rope = rope.within("full_attention");
  }
  model.rotary = config_rotary(config, rope, config.positive("rope_theta", gemma ? 1e6 : 1e4), weights, model);
}

std::vector<std::int64_t> config_windows(Settings& config, Weights& weights, const Description& model) {
  const Architecture& family = model.architecture;
  const bool is_qwen = family.name.starts_with("qwen");
  const bool slides = is_qwen ? config.flag("use_sliding_window", false) : family.name != "llama";
  const std::int64_t window = slides ? config.size("sliding_window", for_gemma(model, 4096).value_or(0)) : 0;
  std::vector windows = layer_windows(config.size("num_hidden_layers"), window,
                                      family.is_gemma ? config.size("sliding_window_pattern", 6) : 0);
  if (is_qwen && model.experts == 0)
    std::fill_n(windows.begin(), std::min<std::int64_t>(config.count("max_window_layers"), std::ssize(windows)), 0);
  const std::vector<std::string> kinds = config.texts("layer_types");
  if (!kinds.empty() && kinds.size() != windows.size()) fail("\"layer_types\" must have an entry for each layer");
  for (std::size_t layer = 0; layer < kinds.size(); ++layer) {
    windows[layer] = kinds[layer] == "sliding_attention" ? window : 0;
    if (kinds[layer] != "sliding_attention" && kinds[layer] != "full_attention")
      weights.refusals().add(formatted("Hekla lacks layers of the type \"{}\"", kinds[layer]),
                             formatted("layer {}", layer));
  }
  return windows;
}

void refuse_other_forms(Settings& config, Weights& weights, const Architecture& architecture) {
  const std::string key = architecture.is_gemma ? "hidden_activation" : "hidden_act";
  const std::string usual = architecture.is_gemma ? "gelu_pytorch_tanh" : "silu";
  if (const std::string activation = config.text(key, usual); activation != usual)
    weights.refusals().add(formatted("Hekla has this architecture with {}", usual),
                           formatted("the activation \"{}\"", activation));
  for (const std::string_view flag : {"rope_interleaved", "use_bidirectional_attention"}) {
    if (config.flag(flag, false)) weights.refusals().add("Hekla does not know the setting", formatted("\"{}\"", flag));
  }
}

std::vector<std::int64_t> config_end_tokens(std::initializer_list<Settings> places) {
  std::set<std::int64_t> tokens;
  for (Settings place : places) {
    for (const double token : place.numbers("eos_token_id")) {
      if (token < 0 || token > 1e9) fail("\"eos_token_id\" cannot be {}", token);
      tokens.insert(static_cast<std::int64_t>(token));
    }
  }
  return {tokens.begin(), tokens.end()};
}

}  // namespace

std::optional<Description> describe_config(const Json& config, const Json& generation_config, Weights& weights) {
  Settings whole(config);
  const bool has_images = whole.text("model_type") == "gemma3";
  Settings own = has_images ? whole.within("text_config") : whole;
  const std::string type = has_images ? "gemma3_text" : whole.text("model_type");
  const Architecture* const architecture = find_architecture(&Architecture::model_type, type, weights);
  if (whole.find("quantization_config") != nullptr) {
    const std::string method = whole.within("quantization_config").text("quant_method", "");
    weights.refusals().add("Hekla reads quantized weights from GGUF and ONNX",
                           formatted("the quantization \"{}\"", method));
    return std::nullopt;
  }
  if (architecture == nullptr) return std::nullopt;

  Description model{.architecture = *architecture,
                    .names = publisher_names(*architecture, weights),
                    .width = own.size("hidden_size"),
                    .feed_forward_width = own.size("intermediate_size"),
                    .epsilon = own.positive("rms_norm_eps", architecture->name == "phi3" ? 1e-5 : 1e-6),
                    .attention_soft_cap = own.positive("attn_logit_softcapping", 0),
                    .logit_soft_cap = own.positive("final_logit_softcapping", 0),
                    .offsets_norms = architecture->is_gemma,
                    .experts = std::max(own.count("num_experts"), own.count("num_local_experts")),
                    .chosen_experts = own.count("num_experts_per_tok"),
                    .expert_width = own.count("moe_intermediate_size"),
                    .normalizes_routing = own.flag("norm_topk_prob", false),
                    .end_tokens = config_end_tokens({whole, own, Settings(generation_config)})};
  model.heads = own.size("num_attention_heads", for_gemma(model, 8));
  model.kv_heads = own.size("num_key_value_heads", for_gemma(model, 4).value_or(model.heads));
  model.head_size = own.size("head_dim", for_gemma(model, 256).value_or(model.width / model.heads));
  model.context_length = own.size("max_position_embeddings", for_gemma(model, 131072));
  model.windows = config_windows(own, weights, model);
  describe_config_rotary(own, weights, model);
  const auto head_size = static_cast<double>(model.head_size);
  model.attention_scale =
      1 / std::sqrt(architecture->is_gemma ? own.positive("query_pre_attn_scalar", 256) : head_size);
  refuse_other_forms(own, weights, *architecture);

  const std::string head = model.names.head + ".weight";
  if (!own.flag("tie_word_embeddings", architecture->is_gemma) && weights.find(head) == nullptr)
    fail("tensor \"{}\" is missing", head);
  return model;
}

}  // namespace hekla::checkpoint

#pragma once

#include "backend/execution/registry.hpp"
#include "hekla/operator.hpp"

namespace hekla {

class Rules;

/// Hekla's own operators and passes, and then a user's operators.
Registry builtin_registry(std::span<const Operator> users = {});

void add_activation_rules(Rules& rules);
void add_arithmetic_rules(Rules& rules);
void add_attention_rules(Rules& rules);
void add_bit_cast_rules(Rules& rules);
void add_cast_rules(Rules& rules);
void add_control_rules(Rules& rules);
void add_determinant_rules(Rules& rules);
void add_einsum_rules(Rules& rules);
void add_gather_rules(Rules& rules);
void add_gguf_rules(Rules& rules);
void add_indexing_rules(Rules& rules);
void add_linear_attention_rules(Rules& rules);
void add_loss_rules(Rules& rules);
void add_mask_rules(Rules& rules);
void add_matmul_rules(Rules& rules);
void add_mesh_rules(Rules& rules);
void add_microsoft_activation_rules(Rules& rules);
void add_microsoft_attention_rules(Rules& rules);
void add_microsoft_encoder_rules(Rules& rules);
void add_microsoft_expert_rules(Rules& rules);
void add_microsoft_fused_rules(Rules& rules, Rules& default_domain);
void add_microsoft_integer_rules(Rules& rules);
void add_microsoft_norm_rules(Rules& rules, Rules& default_domain);
void add_microsoft_qlinear_rules(Rules& rules);
void add_microsoft_quantized_rules(Rules& rules);
void add_ngram_rules(Rules& rules);
void add_normalize_rules(Rules& rules);
void add_pool_rules(Rules& rules);
void add_preview_rules(Registry& registry);
void add_quantize_rules(Rules& rules);
void add_random_rules(Rules& rules);
void add_raster_rules(Rules& rules);
void add_recurrent_rules(Rules& rules);
void add_reduce_rules(Rules& rules);
void add_region_pool_rules(Rules& rules);
void add_region_rules(Rules& rules);
void add_resize_rules(Rules& rules);
void add_sample_rules(Rules& rules);
void add_scan_rules(Rules& rules);
void add_scatter_rules(Rules& rules);
void add_selection_rules(Rules& rules);
void add_sequence_rules(Rules& rules);
void add_shape_rules(Rules& rules);
void add_signal_rules(Rules& rules);
void add_sort_rules(Rules& rules);
void add_unique_rules(Rules& rules);
void add_user_operator(Registry& registry, const Operator& user);

}  // namespace hekla

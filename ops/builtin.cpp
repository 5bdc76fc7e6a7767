#include "ops/builtin.hpp"

#include "ops/passes/passes.hpp"
#include "ops/rules.hpp"

namespace hekla {

Registry builtin_registry(std::span<const Operator> users) {
  Registry registry;
  Rules rules(registry);
  add_activation_rules(rules);
  add_arithmetic_rules(rules);
  add_attention_rules(rules);
  add_bit_cast_rules(rules);
  add_cast_rules(rules);
  add_control_rules(rules);
  add_determinant_rules(rules);
  add_einsum_rules(rules);
  add_gather_rules(rules);
  add_indexing_rules(rules);
  add_linear_attention_rules(rules);
  add_loss_rules(rules);
  add_mask_rules(rules);
  add_matmul_rules(rules);
  add_ngram_rules(rules);
  add_normalize_rules(rules);
  add_pool_rules(rules);
  add_preview_rules(registry);
  add_quantize_rules(rules);
  add_random_rules(rules);
  add_raster_rules(rules);
  add_recurrent_rules(rules);
  add_reduce_rules(rules);
  add_region_pool_rules(rules);
  add_resize_rules(rules);
  add_sample_rules(rules);
  add_scan_rules(rules);
  add_scatter_rules(rules);
  add_selection_rules(rules);
  add_sequence_rules(rules);
  add_shape_rules(rules);
  add_signal_rules(rules);
  add_sort_rules(rules);
  add_unique_rules(rules);
  // These convert minifloats, or only move them.
  // clang-format off
  for (const char* const name : {
      "BitCast", "Cast", "CastLike", "Concat", "Constant", "ConstantOfShape", "DequantizeLinear", "Dropout", "Expand",
      "Flatten", "Gather", "Identity", "If", "IsInf", "IsNaN", "Loop", "Pad", "QLinearMatMul", "QuantizeLinear",
      "Reshape", "Scan", "Shape", "Size", "Slice", "Split", "Squeeze", "TensorScatter", "Transpose", "Unsqueeze"})
    registry.admit_minifloats(name);
  // clang-format on

  Rules microsoft(registry, "com.microsoft", 1);
  add_microsoft_activation_rules(microsoft);
  add_microsoft_attention_rules(microsoft);
  add_microsoft_encoder_rules(microsoft);
  add_microsoft_expert_rules(microsoft);
  add_microsoft_fused_rules(microsoft, rules);
  add_microsoft_integer_rules(microsoft);
  add_microsoft_norm_rules(microsoft, rules);
  add_microsoft_qlinear_rules(microsoft);
  add_microsoft_quantized_rules(microsoft);

  Rules own(registry, "hekla", 1);
  add_gguf_rules(own);
  add_mesh_rules(own);
  add_region_rules(own);
  for (const Operator& user : users) add_user_operator(registry, user);

  add_passes(registry);
  return registry;
}

}  // namespace hekla

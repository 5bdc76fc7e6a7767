#include "ops/passes/passes.hpp"

namespace hekla {

void add_passes(Registry& registry) {
  registry.add(expand_attention);
  registry.add(recognize_norms);
  registry.add(fold_channel_scales);
  registry.add(look_through_operands);
  registry.add(join_halves);
  registry.add(fuse_elementwise);
  registry.add(share_attention_biases);
  registry.add(split_phases);
  registry.add(convert_layouts);
  registry.add(split_gated_matmuls);
  registry.add(fuse_attention);
  registry.add(write_through_copies);
  registry.add(merge_projections);
  registry.add(fuse_few_rows);
}

}  // namespace hekla

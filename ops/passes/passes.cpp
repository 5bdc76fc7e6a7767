#include "ops/passes/passes.hpp"

namespace hekla {

void add_passes(Registry& registry) {
  registry.add(recognize_norms);
  registry.add(fold_channel_scales);
  registry.add(convert_layouts);
  registry.add(fuse_elementwise);
  registry.add(write_through_copies);
}

}  // namespace hekla

#include <algorithm>

#include "ops/matmul/variants.hpp"

namespace hekla {
namespace {

/// Whether the epilogue reads a tensor as large as the result, such as a residual, and so waits for memory.
bool streams_operand(const Operation& operation) {
  return std::ranges::any_of(operation.epilogue.operands,
                             [](const Value& x) { return std::ranges::count(runs_of(x), Size(0), &Run::stride) == 0; });
}

void reduce_splits(const MatmulTask& task, const Value& partials, std::int64_t lanes) {
  const Size count = task.operation.outputs[0].count();
  Kernel kernel = task.encoder.kernel("matmul_split_k.comp");
  kernel.define("SPLITS", partials.size(0));
  kernel.read("partials", partials, {partials.size(0), count}, lanes);
  kernel.result(task.operation, {count}, lanes);
  task.encoder.dispatch_items(std::move(kernel), count / lanes);
}

void encode_tiles(const MatmulTask& task, const Tile& tile) {
  const MatmulSize& size = task.size;
  const bool integer = task.operand_type() == DataType::int32;
  Kernel kernel = task.tiled_kernel("matmul.comp", tile.size(), tile.tier.word_lanes);
  kernel.define_flag("INTEGER", integer);
  if (tile.tier.cooperative) kernel.use_subgroups();
  tile.tier.define(kernel);
  tile.subgroups.define(kernel, "SUBGROUPS");
  tile.fragments.define(kernel, "FRAGMENTS");
  kernel.define_flag("UNROLLS", task.capabilities().unrolls);
  kernel.define_flag("TOGETHER", task.capabilities().unrolls && streams_operand(task.operation));
  kernel.define("PASS_FRAGMENTS", tile.pass_fragments);

  const std::int64_t lanes = lanes_for(size.n, tile.tier.word_lanes);
  Sizes shape = task.extents(size.n);
  std::optional<Value> partials;
  if (tile.splits > 1) {
    shape.insert(shape.begin(), tile.splits);
    partials = task.encoder.scratch(integer ? DataType::int32 : DataType::float32, shape);
    kernel.pass("SPLITS", tile.splits);
    kernel.pass("SPLIT_K", round_up(divide_up(size.k, tile.splits), tile.size().k));
  }
  kernel.result(partials ? Operation{.outputs = {*partials}} : task.operation, shape, lanes);
  task.encoder.dispatch(std::move(kernel), tile.threads(), tile.workgroups(size), task.label(tile.name()));
  if (partials) reduce_splits(task, *partials, std::min<std::int64_t>(lanes, 4));
}

void add_tiles(const MatmulTask& task, const Tier& tier, Variants& variants) {
  const auto add = [&](const Tile& tile, double cycles) {
    variants.push_back({.cycles = cycles,
                        .name = [tile] { return tile.name(); },
                        .encode = [tile](const MatmulTask& own) { encode_tiles(own, tile); }});
  };
  const MatmulSize size = task.size.upper_bound();
  const Tile usual = usual_tile(size, task.capabilities(), tier);
  add(usual, usual.cycles(size, task.capabilities()));
  if (!task.capabilities().tuning) return;
  for (const Tile& tile : other_tiles(size, task.capabilities(), tier)) {
    if (tile != usual) add(tile, Variant::unknown);
  }
}

}  // namespace

void add_scalar_tiles(const MatmulTask& task, Variants& variants) { add_tiles(task, Tier(), variants); }

void add_cooperative_tiles(const MatmulTask& task, Variants& variants) {
  add_tiles(task, Tier::of(task.capabilities(), true), variants);
}

}  // namespace hekla

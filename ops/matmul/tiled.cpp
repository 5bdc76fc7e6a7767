#include <algorithm>
#include <utility>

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
  Kernel kernel = task.tiled_kernel("matmul.comp", tile.size(), tile.tier.word_lanes);
  kernel.define_flag("INTEGER", !is_float(task.operand_type()));
  if (tile.tier.bytes) kernel.define_flag("DOT_PRODUCTS", task.capabilities().dot_products);
  task.define_left_bytes(kernel);
  if (tile.tier.cooperative) kernel.use_subgroups();
  tile.tier.define(kernel);
  tile.subgroups.define(kernel, "SUBGROUPS");
  tile.fragments.define(kernel, "FRAGMENTS");
  const Registers& registers = task.capabilities().registers;
  // Unrolled, the steps on bytes spill where a thread has fewer registers than a desktop GPU's, as on an Adreno.
  const bool lean = registers.scarce || (tile.tier.bytes && registers.thread < Registers().thread);
  const bool unrolls = task.capabilities().unrolls && !lean;
  if (lean) kernel.define_flag("LEAN", true);
  kernel.define_flag("UNROLLS", unrolls);
  kernel.define_flag("TOGETHER", unrolls && streams_operand(task.operation));
  kernel.define("PASS_FRAGMENTS", tile.pass_fragments);
  dispatch_tiles(task, std::move(kernel),
                 {.tile = tile.size(),
                  .threads = tile.threads(),
                  .splits = tile.splits,
                  .most_lanes = std::min<std::int64_t>(tile.tier.word_lanes, lean && tile.tier.bytes ? 4 : 8),
                  .name = tile.name()});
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

void dispatch_tiles(const MatmulTask& task, Kernel kernel, const TileLaunch& launch) {
  const auto [batch, m, n, k] = task.size;
  const std::int64_t lanes = lanes_for(n, launch.most_lanes);
  Sizes shape = task.extents(n);
  std::optional<Value> partials;
  if (launch.splits > 1) {
    shape.insert(shape.begin(), launch.splits);
    partials = task.encoder.scratch(is_float(task.operand_type()) ? DataType::float32 : DataType::int32, shape);
    kernel.pass("SPLITS", launch.splits);
    kernel.pass("SPLIT_K", round_up(divide_up(k, launch.splits), launch.tile.k));
  }
  kernel.result(partials ? Operation{.outputs = {*partials}} : task.operation, shape, lanes);
  const Size workgroups = launch.splits * batch * divide_up(m, launch.tile.m) * divide_up(n, launch.tile.n);
  allow_quotients(kernel, std::max(workgroups.upper_bound(), m.upper_bound()));
  task.encoder.dispatch(std::move(kernel), launch.threads, workgroups, task.label(launch.name));
  if (partials) reduce_splits(task, *partials, std::min<std::int64_t>(lanes, 4));
}

void add_scalar_tiles(const MatmulTask& task, Variants& variants) {
  add_tiles(task, task.has_bytes() ? Tier::of_bytes(task.capabilities(), false) : Tier(), variants);
}

void add_cooperative_tiles(const MatmulTask& task, Variants& variants) {
  add_tiles(task, (task.has_bytes() ? Tier::of_bytes : Tier::of)(task.capabilities(), true), variants);
}

}  // namespace hekla

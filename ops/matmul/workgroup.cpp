#include <algorithm>
#include <array>
#include <utility>

#include "backend/base/formatted.hpp"
#include "ops/matmul/variants.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {
namespace {

/// A tile of shaders/matmul_workgroup.comp, the tier of VK_NV_cooperative_matrix2.
struct WorkgroupTile {
  Extent size;
  std::int64_t threads = 0;
  std::int64_t unrolled = 1;  ///< Steps of K.

  [[nodiscard]] std::string name() const {
    return formatted("workgroup {}x{}x{} by {}, {} unrolled", size.m, size.n, size.k, threads, unrolled);
  }
  [[nodiscard]] Size workgroups(const MatmulSize& whole) const {
    return whole.batch * divide_up(whole.m, size.m) * divide_up(whole.n, size.n);
  }
  /// Whether the matmul has no partial tile or step.
  [[nodiscard]] bool divides(const MatmulSize& whole) const {
    return always_multiple(whole.m, size.m) && always_multiple(whole.n, size.n) &&
           always_multiple(whole.k, unrolled * size.k);
  }
};

// The likeliest first.
constexpr auto workgroup_tiles = std::to_array<WorkgroupTile>({
    {{128, 256, 64}, 256, 8},
    {{128, 256, 64}, 256, 4},
    {{128, 128, 64}, 256, 8},
});

/// The elements from one row to the next, if `x` is matrices whose rows all start at multiples of eight. Else zero.
std::int64_t row_stride(const Value& x, const MatmulSize& size, Size rows, Size columns, bool inside) {
  const auto axes = runs_by_axis(x, inside ? Sizes{rows, size.batch, columns} : Sizes{size.batch, rows, columns});
  if (!axes || !is_fixed(x) || x.offset % 8 != 0 || columns % 8 != 0 || (*axes)[2] != Runs{Run{columns, 1}}) return 0;
  const Runs& along_rows = (*axes)[inside ? 0 : 1];
  const auto aligned = [](const Run& run) { return run.stride % 8 == 0; };
  if (along_rows.size() != 1 || !std::ranges::all_of((*axes)[0], aligned) ||
      !std::ranges::all_of((*axes)[1], aligned)) {
    return 0;
  }
  return along_rows[0].stride >= columns ? along_rows[0].stride : Size(0);
}

bool has_quantized_weights(const MatmulTask& task) {
  return task.encoder.tensor(task.operation.inputs[1]).format != nullptr;
}

/// The right operand, as it lies in `tensor` once a dispatch has dequantized it.
Value dequantized_view(const MatmulTask& task, TensorId tensor) {
  const Value& weights = task.operation.inputs[1];
  return broadcast(dense_view(tensor, weights.type, unbroadcast(weights).shape), weights.shape);
}

DeviceTensor dequantized_form(const MatmulTask& task) {
  return {.storage = DataType::float16, .count = distinct_count(task.operation.inputs[1]), .half = true};
}

std::array<std::int64_t, 3> row_strides(const MatmulTask& task) {
  const MatmulSize& size = task.size;
  const bool groups_inside = task.window != nullptr;
  return {row_stride(task.operation.inputs[0], size, size.m, size.k, groups_inside),
          row_stride(has_quantized_weights(task) ? dequantized_view(task, 0) : task.operation.inputs[1], size, size.n,
                     size.k, false),
          row_stride(task.operation.outputs[0], size, size.m, size.n, groups_inside)};
}

/// The tier is known to win only on whole tiles of a long K that keep all cores busy, where it is about a sixth faster
/// than the best staged tile. An epilogue takes it about as long as a K of a thousand.
double workgroup_cycles(const MatmulTask& task, const WorkgroupTile& tile) {
  constexpr double products_a_cycle = 700;
  constexpr double dequantized_a_cycle = 4;  // What the bandwidth of memory allows.
  const std::int64_t cores = task.capabilities().compute_units;
  const bool known = task.operation.epilogue.terms.empty() && tile.divides(task.size) && task.size.k >= 2048 &&
                     tile.workgroups(task.size) >= 2 * cores;
  if (!known) return Variant::unknown;
  const std::int64_t dequantized = has_quantized_weights(task) ? dequantized_form(task).count : 0;
  const double work =
      task.size.arithmetic() / 2 / products_a_cycle + static_cast<double>(dequantized) / dequantized_a_cycle;
  return work / static_cast<double>(cores);
}

void encode_workgroup_tiles(const MatmulTask& task, const WorkgroupTile& tile) {
  if (has_quantized_weights(task)) {
    // Every weight serves many rows here, so it is decoded once, into halves that last only for this matmul.
    Operation plain = task.operation;
    const Value weights = unbroadcast(plain.inputs[1]);
    const Value halves = task.encoder.scratch(dequantized_form(task), weights.type, weights.shape);
    encode_copy(task.encoder, weights, halves);
    plain.inputs[1] = dequantized_view(task, halves.tensor);
    encode_workgroup_tiles({.encoder = task.encoder, .operation = plain, .size = task.size, .window = task.window},
                           tile);
    return;
  }
  const auto [left, right, target] = row_strides(task);
  Kernel kernel = task.tiled_kernel("matmul_workgroup.comp", tile.size, 8);
  kernel.result(task.operation, task.extents(task.size.n));
  kernel.use_subgroups();
  tile.size.define(kernel, "TILE");
  kernel.define("UNROLLED", tile.unrolled);
  kernel.define("FIXED_K", task.size.k);
  kernel.define("LEFT_STRIDE", left);
  kernel.define("RIGHT_STRIDE", right);
  kernel.define_flag("WHOLE_TILES", tile.divides(task.size));
  kernel.define_flag("HAS_EPILOGUE", !task.operation.epilogue.terms.empty());
  kernel.pass("TARGET_STRIDE", target);
  task.encoder.dispatch(std::move(kernel), tile.threads, tile.workgroups(task.size), task.label(tile.name()));
}

}  // namespace

bool has_aligned_rows(const MatmulTask& task) {
  const auto is_plain = [&](const DeviceTensor& tensor, DataType storage) {
    return tensor.storage == storage && !tensor.format && !tensor.image &&
           tensor.padded_bytes() <= page_bytes(task.capabilities());
  };
  const DeviceTensor right =
      has_quantized_weights(task) ? dequantized_form(task) : task.encoder.tensor(task.operation.inputs[1]);
  const DeviceTensor result = task.encoder.tensor(task.operation.outputs[0]);
  return is_plain(task.encoder.tensor(task.operation.inputs[0]), DataType::float16) &&
         is_plain(right, DataType::float16) &&
         (is_plain(result, DataType::float16) || is_plain(result, DataType::float32)) &&
         std::ranges::count(row_strides(task), 0) == 0;
}

void add_workgroup_tiles(const MatmulTask& task, Variants& variants) {
  const MatmulSize& size = task.size;
  bool likeliest = true;
  for (const WorkgroupTile& tile : workgroup_tiles) {
    if (size.m < tile.size.m || size.n < tile.size.n || size.k < 256 ||
        2 * tile.workgroups(size) < task.capabilities().compute_units) {
      continue;
    }
    variants.push_back({.cycles = std::exchange(likeliest, false) ? workgroup_cycles(task, tile) : Variant::unknown,
                        .name = [tile] { return tile.name(); },
                        .encode = [tile](const MatmulTask& own) { encode_workgroup_tiles(own, tile); }});
  }
}

}  // namespace hekla

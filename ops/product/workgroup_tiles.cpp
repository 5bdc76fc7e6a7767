#include "ops/product/workgroup_tiles.hpp"

#include <algorithm>
#include <array>

#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

constexpr auto all_tiles = std::to_array<WorkgroupTile>({
    {{128, 256, 64}, 256, 8},
    {{128, 256, 64}, 256, 4},
    {{128, 128, 64}, 256, 8},
});

/// The elements from one row to the next, if `x` is matrices whose rows all start at multiples of eight. Else zero.
std::int64_t row_stride(const Value& x, const ProductSize& size, std::int64_t rows, std::int64_t columns, bool inside) {
  const auto axes = runs_by_axis(x, inside ? Shape{rows, size.batch, columns} : Shape{size.batch, rows, columns});
  if (!axes || x.offset % 8 != 0 || columns % 8 != 0 || (*axes)[2] != Runs{Run{columns, 1}}) return 0;
  const Runs& along_rows = (*axes)[inside ? 0 : 1];
  const auto aligned = [](const Run& run) { return run.stride % 8 == 0; };
  if (along_rows.size() != 1 || !std::ranges::all_of((*axes)[0], aligned) ||
      !std::ranges::all_of((*axes)[1], aligned)) {
    return 0;
  }
  return along_rows[0].stride >= columns ? along_rows[0].stride : 0;
}

std::array<std::int64_t, 3> row_strides(const Operation& operation, const ProductSize& size, bool groups_inside) {
  return {row_stride(operation.inputs[0], size, size.m, size.k, groups_inside),
          row_stride(operation.inputs[1], size, size.n, size.k, false),
          row_stride(operation.outputs[0], size, size.m, size.n, groups_inside)};
}

}  // namespace

std::string WorkgroupTile::name() const {
  return formatted("workgroup {}x{}x{} by {}, {} unrolled", size.m, size.n, size.k, threads, unrolled);
}

std::int64_t WorkgroupTile::workgroups(const ProductSize& product) const {
  return product.batch * divide_up(product.m, size.m) * divide_up(product.n, size.n);
}

bool WorkgroupTile::divides(const ProductSize& product) const {
  return product.m % size.m == 0 && product.n % size.n == 0 && product.k % (unrolled * size.k) == 0;
}

bool WorkgroupTile::suits(const Operation& operation, const ProductSize& product,
                          const Capabilities& capabilities) const {
  return operation.epilogue.terms.empty() && divides(product) && product.k >= 2048 &&
         workgroups(product) >= 2 * std::int64_t{capabilities.compute_units};
}

void WorkgroupTile::define(Kernel& kernel, const Operation& operation, const ProductSize& product,
                           bool groups_inside) const {
  const auto [left, right, target] = row_strides(operation, product, groups_inside);
  kernel.use_subgroups();
  size.define(kernel, "TILE");
  kernel.define("UNROLLED", unrolled);
  kernel.define("FIXED_K", product.k);
  kernel.define("LEFT_STRIDE", left);
  kernel.define("RIGHT_STRIDE", right);
  kernel.define_flag("WHOLE_TILES", divides(product));
  kernel.define_flag("HAS_EPILOGUE", !operation.epilogue.terms.empty());
  kernel.pass("TARGET_STRIDE", target);
}

std::vector<WorkgroupTile> workgroup_tiles(const Encoder& encoder, const Operation& operation, const ProductSize& size,
                                           bool groups_inside) {
  const Capabilities& capabilities = encoder.capabilities();
  std::vector<WorkgroupTile> tiles;
  if (!capabilities.workgroup_matrices) return tiles;
  std::ranges::copy_if(all_tiles, std::back_inserter(tiles), [&](const WorkgroupTile& tile) {
    return size.m >= tile.size.m && size.n >= tile.size.n && size.k >= 256 &&
           2 * tile.workgroups(size) >= capabilities.compute_units;
  });
  const auto is_plain = [&](const Value& x, DataType storage) {
    const DeviceTensor tensor = encoder.tensor(x);
    return tensor.storage == storage && !tensor.decoding && !tensor.image &&
           tensor.padded_bytes() <= page_bytes(capabilities);
  };
  const Value& y = operation.outputs[0];
  const bool usable = !tiles.empty() && is_plain(operation.inputs[0], DataType::float16) &&
                      is_plain(operation.inputs[1], DataType::float16) &&
                      (is_plain(y, DataType::float16) || is_plain(y, DataType::float32)) &&
                      std::ranges::count(row_strides(operation, size, groups_inside), 0) == 0;
  return usable ? tiles : std::vector<WorkgroupTile>();
}

}  // namespace hekla

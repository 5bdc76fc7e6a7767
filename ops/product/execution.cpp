#include <algorithm>

#include "backend/base/formatted.hpp"
#include "ops/product/product.hpp"
#include "ops/product/workgroup_tiles.hpp"
#include "ops/rows.hpp"

namespace hekla {
namespace {

/// Sequences come in all lengths. The tile is chosen as for a typical one, so that many lengths share a pipeline.
ProductSize typical(ProductSize size) {
  if (size.batch <= 4 && size.n >= 256 && size.m <= 640) size.m = size.m <= 160 ? 128 : 320;
  return size;
}

/// Whether the epilogue reads a tensor as large as the result, such as a residual, and so waits for memory.
bool streams_operand(const Operation& operation) {
  return std::ranges::any_of(operation.epilogue.operands,
                             [](const Value& x) { return std::ranges::count(runs_of(x), 0, &Run::stride) == 0; });
}

/// A matrix product or a convolution, in tiles.
class TiledProduct {
 public:
  /// A convolution has its groups after M in the left operand and in the result, where a product has its batch before.
  TiledProduct(Encoder& encoder, const Operation& operation, const ProductSize& size, const Window* window)
      : encoder_(encoder), operation_(operation), size_(size), window_(window) {}

  void encode() const {
    const Capabilities& capabilities = encoder_.capabilities();
    const Tier tier = Tier::of(
        capabilities, std::ranges::all_of(operation_.inputs, [&](const Value& x) { return encoder_.tensor(x).half; }));
    std::vector<Tile> tiles{usual_tile(window_ == nullptr ? typical(size_) : size_, capabilities, tier)};
    std::vector<WorkgroupTile> large;
    if (tier.is_cooperative() && !slides()) large = workgroup_tiles(encoder_, operation_, size_, window_ != nullptr);
    const bool usually_large = !large.empty() && large[0].suits(operation_, size_, capabilities);
    if (!capabilities.tuning) {
      usually_large ? encode(large[0]) : encode(tiles[0]);
      return;
    }

    const auto fresh = [usual = tiles[0]](const Tile& tile) { return tile != usual; };
    std::ranges::copy_if(other_tiles(size_, capabilities, tier), std::back_inserter(tiles), fresh);
    std::vector<std::string> ways(tiles.size() + large.size());
    std::ranges::transform(large, std::ranges::transform(tiles, ways.begin(), &Tile::name).out, &WorkgroupTile::name);
    const std::string task = formatted("{} {} {}, {} terms", tier.name(), slides() ? window_->describe() : "product",
                                       sizes(), operation_.epilogue.terms.size());
    const std::size_t way = encoder_.choose(task, std::move(ways), usually_large ? tiles.size() : 0);
    way < tiles.size() ? encode(tiles[way]) : encode(large[way - tiles.size()]);
  }

 private:
  [[nodiscard]] bool slides() const { return window_ != nullptr && !window_->is_pointwise(); }
  [[nodiscard]] std::string sizes() const { return formatted("{}x{}x{}x{}", size_.batch, size_.m, size_.n, size_.k); }
  [[nodiscard]] Shape extents(std::int64_t columns) const {
    return window_ == nullptr ? Shape{size_.batch, size_.m, columns} : Shape{size_.m, size_.batch, columns};
  }

  /// A kernel with all but its result.
  [[nodiscard]] Kernel start(std::string_view file, const Extent& tile, std::int64_t word_lanes) const {
    const auto [batch, m, n, k] = size_;
    Kernel kernel = encoder_.kernel(file);
    Shape left = extents(k);
    if (slides()) {
      const std::int64_t channels = k / window_->taps();
      window_->define(kernel);
      kernel.pass("CHANNELS", channels);
      left = window_->input_extents(operation_.inputs[0].size(0), {batch, channels});
    }
    kernel.read("left", operation_.inputs[0], left, lanes_for(left.back(), word_lanes));
    kernel.read("right", operation_.inputs[1], {batch, n, k}, lanes_for(k, word_lanes));
    kernel.define_flag("GROUPS_INSIDE", window_ != nullptr);
    kernel.pass("M", m);
    kernel.pass("N", n);
    kernel.pass("K", k);
    kernel.pass("TILES_M", divide_up(m, tile.m));
    kernel.pass("TILES_N", divide_up(n, tile.n));
    kernel.count_arithmetic(size_.arithmetic());
    return kernel;
  }

  [[nodiscard]] std::string label(const std::string& tile) const {
    return window_ == nullptr ? tile : sizes() + ", " + tile;
  }

  void encode(const WorkgroupTile& tile) const {
    Kernel kernel = start("product_workgroup.comp", tile.size, 8);
    kernel.result(operation_, extents(size_.n));
    tile.define(kernel, operation_, size_, window_ != nullptr);
    encoder_.dispatch(std::move(kernel), tile.threads, tile.workgroups(size_), label(tile.name()));
  }

  void encode(const Tile& tile) const {
    const bool integer = !is_float(operation_.inputs[0].type);
    Kernel kernel = start("product.comp", tile.size(), tile.tier.word_lanes);
    kernel.define_flag("INTEGER", integer);
    if (tile.tier.is_cooperative()) kernel.use_subgroups();
    tile.tier.define(kernel);
    tile.teams.define(kernel, "TEAMS");
    tile.fragments.define(kernel, "FRAGMENTS");
    kernel.define_flag("UNROLLS", encoder_.capabilities().unrolls);
    kernel.define_flag("TOGETHER", encoder_.capabilities().unrolls && streams_operand(operation_));
    kernel.define("PASS_FRAGMENTS", tile.pass_fragments);

    const std::int64_t lanes = lanes_for(size_.n, tile.tier.word_lanes);
    Shape shape = extents(size_.n);
    std::optional<Value> parts;
    if (tile.parts > 1) {
      shape.insert(shape.begin(), tile.parts);
      parts = encoder_.scratch(integer ? DataType::int32 : DataType::float32, shape);
      kernel.pass("PARTS", tile.parts);
      kernel.pass("PART_K", round_up(divide_up(size_.k, tile.parts), tile.size().k));
    }
    kernel.result(parts ? Operation{.outputs = {*parts}} : operation_, shape, lanes);
    encoder_.dispatch(std::move(kernel), tile.threads(), tile.workgroups(size_), label(tile.name()));
    if (parts) add_up(*parts, std::min<std::int64_t>(lanes, 4));
  }

  void add_up(const Value& parts, std::int64_t lanes) const {
    const std::int64_t count = operation_.outputs[0].count();
    Kernel kernel = encoder_.kernel("product_parts.comp");
    kernel.define("PARTS", parts.size(0));
    kernel.read("parts", parts, {parts.size(0), count}, lanes);
    kernel.result(operation_, {count}, lanes);
    encoder_.dispatch_items(std::move(kernel), count / lanes);
  }

  Encoder& encoder_;
  const Operation& operation_;
  ProductSize size_;
  const Window* window_;
};

void encode_vector(Encoder& encoder, const Operation& operation, const ProductSize& size) {
  const RowTeams teams(encoder, operation.inputs[1], size.batch * size.n, size.k);
  Kernel kernel = encoder.kernel("product_vector.comp");
  kernel.read("left", operation.inputs[0], {size.batch, size.k}, teams.lanes());
  kernel.result(operation, {size.batch, size.n});
  kernel.pass("N", size.n);
  kernel.count_arithmetic(size.arithmetic());
  teams.dispatch(encoder, std::move(kernel));
}

}  // namespace

void MatMul::encode(Encoder& encoder, const Operation& operation) const {
  if (size_.m == 1) {
    encode_vector(encoder, operation, size_);
  } else {
    TiledProduct(encoder, operation, size_, nullptr).encode();
  }
}

void Convolution::encode(Encoder& encoder, const Operation& operation) const {
  const ProductSize size = size_of(operation);
  if (is_depthwise(operation)) {
    encode_depthwise(encoder, operation);
  } else if (size.m == 1 && window_.is_pointwise()) {
    encode_vector(encoder, operation, size);
  } else {
    TiledProduct(encoder, operation, size, &window_).encode();
  }
}

}  // namespace hekla

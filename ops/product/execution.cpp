#include "ops/elementwise/elementwise.hpp"
#include "ops/product/product.hpp"

namespace hekla {
namespace {

/// shaders/product.comp with a tile chosen, waiting for its left operand.
class ProductKernel {
 public:
  ProductKernel(Encoder& encoder, const Operation& operation, const ProductSize& size)
      : encoder_(encoder),
        operation_(operation),
        size_(size),
        cooperative_(encoder.capabilities().matrix && encoder.tensor(operation.inputs[0]).half &&
                     encoder.tensor(operation.inputs[1]).half),
        tile_(choose_tile(size, encoder.capabilities(), cooperative_)),
        kernel_(encoder.kernel("product.comp")) {}

  Kernel& kernel() { return kernel_; }

  /// With `groups_inside`, the batch comes after M in the left operand and in the result.
  void dispatch(const Shape& left_extents, bool groups_inside) && {
    const auto [batch, m, n, k] = size_;
    kernel_.read("left", operation_.inputs[0], left_extents, lanes_for(left_extents.back(), tile_.word_lanes));
    kernel_.read("right", operation_.inputs[1], {batch, n, k}, lanes_for(k, tile_.word_lanes));
    kernel_.result(operation_, groups_inside ? Shape{m, batch, n} : Shape{batch, m, n}, lanes_for(n, tile_.word_lanes));
    kernel_.define_flag("GROUPS_INSIDE", groups_inside);
    kernel_.define_flag("INTEGER", !is_float(operation_.inputs[0].type));
    kernel_.define_flag("COOPERATIVE", cooperative_);
    if (cooperative_) kernel_.use_subgroups();
    define("TEAMS", tile_.teams);
    define("FRAGMENTS", tile_.fragments);
    define("FRAGMENT", tile_.fragment);
    kernel_.define("TEAM_THREADS", tile_.team_threads);
    kernel_.define("WORD_LANES", tile_.word_lanes);
    kernel_.define("PASS_FRAGMENTS", tile_.pass_fragments);

    const Extent whole = tile_.size();
    kernel_.count_arithmetic(2 * static_cast<double>(batch * m * n) * static_cast<double>(k));
    kernel_.pass("M", m);
    kernel_.pass("N", n);
    kernel_.pass("K", k);
    kernel_.pass("TILES_M", divide_up(m, whole.m));
    kernel_.pass("TILES_N", divide_up(n, whole.n));
    encoder_.dispatch(std::move(kernel_), tile_.threads(), batch * divide_up(m, whole.m) * divide_up(n, whole.n),
                      std::format("{}x{}x{}x{} in {} tiles of {}x{}x{}", batch, m, n, k,
                                  cooperative_ ? "cooperative" : "scalar", whole.m, whole.n, whole.k));
  }

 private:
  void define(const std::string& name, const Extent& extent) {
    kernel_.define(name + "_M", extent.m);
    kernel_.define(name + "_N", extent.n);
    kernel_.define(name + "_K", extent.k);
  }

  Encoder& encoder_;
  const Operation& operation_;
  ProductSize size_;
  bool cooperative_;
  Tile tile_;
  Kernel kernel_;
};

}  // namespace

void MatMul::encode(Encoder& encoder, const Operation& operation) const {
  ProductKernel(encoder, operation, size_).dispatch({size_.batch, size_.m, size_.k}, false);
}

void Convolution::encode(Encoder& encoder, const Operation& operation) const {
  if (is_depthwise(operation)) {
    encode_depthwise(encoder, operation);
    return;
  }
  const ProductSize size = size_of(operation);
  const std::int64_t channels = operation.inputs[1].size(-1);
  ProductKernel product(encoder, operation, size);
  Shape extents{size.m, groups_, channels};
  if (!window_.is_pointwise()) {
    window_.define(product.kernel());
    product.kernel().pass("CHANNELS", channels);
    extents = window_.input_extents(operation.inputs[0].size(0), {groups_, channels});
  }
  std::move(product).dispatch(extents, true);
}

void Convolution::encode_depthwise(Encoder& encoder, const Operation& operation) const {
  const Value& x = operation.inputs[0];
  const std::int64_t pixels = size_of(operation).m;
  const std::int64_t lanes = streaming_lanes(encoder, operation, groups_);
  Kernel kernel = encoder.kernel("depthwise.comp");
  window_.define(kernel);
  kernel.pass("CHANNELS", groups_);
  kernel.read("source", x, window_.input_extents(x.size(0), {groups_}), lanes);
  kernel.read("weights", move_axis(operation.inputs[1], 0, -1), {window_.taps(), groups_}, lanes);
  kernel.result(operation, {pixels, groups_}, lanes);
  encoder.dispatch_items(std::move(kernel), pixels * groups_ / lanes);
}

}  // namespace hekla

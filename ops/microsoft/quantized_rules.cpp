#include <algorithm>
#include <bit>

#include "backend/execution/host_primitive.hpp"
#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/microsoft/contract.hpp"
#include "ops/microsoft/packed_rows.hpp"
#include "ops/microsoft/standard.hpp"
#include "ops/quantize/affine.hpp"
#include "ops/quantize/blocks.hpp"

namespace hekla {
namespace {

std::int64_t block_size_of(const Call& call) {
  const bool given = call.node().op != "GatherBlockQuantized" || call.node().attributes.contains("block_size");
  const std::int64_t size = given ? positive_attribute(call, "block_size") : 128;
  if (size < 16 || !std::has_single_bit(static_cast<std::uint64_t>(size)))
    fail("block_size must be a power of two from 16 on, not {}", size);
  return size;
}

std::int64_t code_bits(const Call& call) { return bits_attribute(call, "bits"); }

/// Takes rows of packed codes and a list of columns, and gives the rows with their codes in that order.
class ReorderCodes final : public HostPrimitive {
 public:
  explicit ReorderCodes(std::int64_t bits) : bits_(bits) {}

  [[nodiscard]] std::string describe() const override { return "reorder codes of " + std::to_string(bits_); }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const std::span<const std::uint8_t> from = inputs[0].values<std::uint8_t>();
    const std::span<const std::int64_t> order = inputs[1].values<std::int64_t>();
    std::vector<std::uint8_t> to(from.size());
    for (std::size_t row = 0; row < from.size(); row += order.size() * bits_ / 8) {
      for (std::size_t column = 0; column < order.size(); ++column) {
        const std::size_t source = order[column] * bits_;
        const std::size_t target = column * bits_;
        to[row + target / 8] |= (from[row + source / 8] >> source % 8 & ((1U << bits_) - 1)) << target % 8;
      }
    }
    return {Tensor::of(DataType::uint8, operation.outputs[0].shape, std::move(to))};
  }

 private:
  std::int64_t bits_;
};

/// The columns by their blocks, if g_idx is known and gives each block as many as it would have without.
std::optional<Shape> columns_by_block(Builder& b, const Value& blocks, const PackedRows& packed) {
  if (!b.program().is_known(blocks) || !b.program().is_known(packed.bytes)) return std::nullopt;
  const Shape block_of = b.integers(blocks);
  Shape order = axes_between(0, packed.blocks * packed.block_size);
  std::ranges::stable_sort(std::span(order).first(block_of.size()), {},
                           [&](std::int64_t column) { return block_of[column]; });
  for (std::int64_t place = 0; place < std::ssize(block_of); ++place) {
    if (block_of[order[place]] != place / packed.block_size) return std::nullopt;
  }
  return order;
}

// accuracy_level is the least accuracy that will do, and so needs nothing.
Value matmul_n_bits(Builder& b, const Call& call) {
  Value x = call.input(0);
  require_float(x);
  const std::int64_t k = positive_attribute(call, "K");
  if (x.size(-1) != k) fail("an input of shape {} does not fit K = {}", to_string(x.shape), k);
  PackedRows packed{.bits = code_bits(call),
                    .rows = positive_attribute(call, "N"),
                    .blocks = divide_up(k, block_size_of(call)),
                    .block_size = block_size_of(call),
                    .bytes = call.input(1),
                    .scales = call.input(2),
                    .zero_points = call.optional_input(3)};
  std::optional<Value> blocks = call.optional_input(4);
  if (blocks) {
    if (blocks->rank() != 1) fail("g_idx must be a list, not of shape {}", to_string(blocks->shape));
    blocks = slice(*blocks, 0, 0, k);
    check_packed_bytes(packed);
    if (const std::optional<Shape> order = columns_by_block(b, *blocks, packed)) {
      const Value columns = b.constant(*order);
      packed.bytes = b.emit(std::make_shared<ReorderCodes>(packed.bits), {packed.bytes, columns}, DataType::uint8,
                            packed.bytes.shape);
      x = gather(b, x, slice(columns, 0, 0, k), -1);
      blocks.reset();
    }
  }
  const Value y = matmul(b, x, permute(slice(dequantize_rows(b, packed, x.type, blocks), 1, 0, k), {1, 0}));
  const std::optional<Value> bias = call.optional_input(5);
  return bias ? b.add(y, along_axis(*bias, y, -1)) : y;
}

bool has_normal_floats(const Call& call) {
  const auto type = call.require<std::int64_t>("quant_type");
  if (type != 0 && type != 1) fail("the attribute \"quant_type\" cannot be {}", type);
  return type == 1;
}

Value matmul_bnb4(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  require_float(x);
  const Shape shape{positive_attribute(call, "N"), positive_attribute(call, "K")};
  const Value weights =
      dequantize_bnb4(b, call.input(1), call.input(2), shape, block_size_of(call), has_normal_floats(call), x.type);
  return matmul(b, x, call.flag("transB", true) ? permute(weights, {1, 0}) : weights);
}

/// For a table of bytes, whose last axis has the blocks.
Value table_of_bytes(Builder& b, const Call& call) {
  const Value& data = call.input(0);
  const Value& scales = call.input(2);
  if (data.axis(call.integer("quantize_axis", 1)) != data.rank() - 1 || data.axis(call.integer("gather_axis", 0)) != 0)
    throw Error("a table of uint8 must be gathered along its first axis and quantized along its last",
                Cause::unsupported);
  const std::int64_t bits = code_bits(call);
  Sizes shape = data.shape;
  shape.back() *= 8 / bits;
  const std::int64_t block_size = block_size_of(call);
  const auto blocks = divide_up<std::int64_t>(shape.back(), block_size);
  const Sizes before(shape.size());
  Sizes after = before;
  after.back() = blocks * block_size * bits / 8 - data.size(-1);
  const PackedRows packed{.bits = bits,
                          .rows = data.count(0, data.rank() - 1),
                          .blocks = blocks,
                          .block_size = block_size,
                          .bytes = after.back() == 0 ? data : b.pad(data, before, after, b.filled({}, 0, data.type)),
                          .scales = scales,
                          .zero_points = call.optional_input(3)};
  return b.reshape(slice(dequantize_rows(b, packed, scales.type), 1, 0, shape.back()), shape);
}

Value gather_block_quantized(Builder& b, const Call& call) {
  const Value& data = call.input(0);
  const std::int64_t axis = call.integer("gather_axis", 0);
  if (data.type == DataType::uint8) return gather(b, table_of_bytes(b, call), call.input(1), axis);
  if (bits_of(data.type) != 4 || code_bits(call) != 4)
    fail("a table of {} cannot have codes of {} bits", name_of(data.type), code_bits(call));
  const Value table = standard(b, "DequantizeLinear", {data, call.input(2), call.optional_input(3)},
                               {{"axis", call.integer("quantize_axis", 1)}, {"block_size", block_size_of(call)}});
  return gather(b, table, call.input(1), axis);
}

}  // namespace

void add_microsoft_quantized_rules(Rules& rules) {
  rules.add("MatMulBnb4", matmul_bnb4)
      .checks(Contract{.attributes = {"K", "N", "block_size", "quant_type", "transB"},
                       .fixed = {{"training_mode", 0}},
                       .inputs = {"A", "B", "absmax"}},
              block_size_of, has_normal_floats);
  rules.add("MatMulNBits", matmul_n_bits)
      .checks(Contract{.attributes = {"K", "N", "bits", "block_size", "accuracy_level"},
                       .fixed = {{"weight_prepacked", 0}},
                       .inputs = {"A", "B", "scales", "zero_points", "g_idx", "bias"}},
              code_bits, block_size_of);
  rules.add("GatherBlockQuantized", gather_block_quantized)
      .checks(Contract{.attributes = {"bits", "block_size", "gather_axis", "quantize_axis"},
                       .inputs = {"data", "indices", "scales", "zero_points"}},
              code_bits, block_size_of);
}

}  // namespace hekla

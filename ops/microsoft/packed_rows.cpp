#include "ops/microsoft/packed_rows.hpp"

#include "backend/execution/host_primitive.hpp"
#include "ops/gather/gather.hpp"
#include "ops/quantize/affine.hpp"
#include "ops/quantize/blocks.hpp"

namespace hekla {
namespace {

void require_count(const Value& x, std::string_view name, std::int64_t count) {
  if (x.count() != count) fail("{} must have {} elements, and have the shape {}", name, count, to_string(x.shape));
}

void require_bytes(const Value& x, std::string_view name) {
  if (x.type != DataType::uint8) fail("{} must be uint8, not {}", name, name_of(x.type));
}

/// Sees the bytes of a weight as elements of another type, with no copy.
class Reinterpret final : public HostPrimitive {
 public:
  [[nodiscard]] std::string describe() const override { return "reinterpret"; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Value& y = operation.outputs[0];
    return {Tensor(y.type, y.shape, inputs[0].bytes(), std::make_shared<Tensor>(inputs[0]))};
  }
};

Value reinterpreted(Builder& b, const Value& bytes, DataType type) {
  return b.emit(std::make_shared<Reinterpret>(), {b.reshape(bytes, {bytes.count()})}, type,
                {bytes.count() * 8 / bits_of(type)});
}

/// The codes in the last axis of `bytes`, each as a uint8.
Value unpack_codes(Builder& b, const Value& bytes, std::int64_t bits) {
  if (bits == 8) return bytes;
  Shape shifts;
  for (std::int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(shift);
  const Value shifted =
      b.apply(Function::shift_right, {unsqueeze(bytes, bytes.rank()), b.constant(shifts, DataType::uint8)});
  Sizes shape = unsqueeze(bytes, 0).shape;
  shape.back() *= 8 / bits;
  return pick(b.reshape(b.apply(Function::bit_and, {shifted, static_cast<double>((1 << bits) - 1)}), shape), 0, 0);
}

/// [row, block]
std::optional<Value> zero_points_of(Builder& b, const PackedRows& packed) {
  if (!packed.zero_points) return std::nullopt;
  const Value& given = *packed.zero_points;
  const std::int64_t width = is_float(given.type) ? packed.blocks : divide_up(packed.blocks * packed.bits, 8);
  require_count(given, "the zero points", packed.rows * width);
  if (is_float(given.type)) return b.reshape(given, {packed.rows, width});
  require_bytes(given, "the zero points");
  const Value each =
      packed.bits == 4 && b.program().is_known(given)
          ? reinterpreted(b, given, DataType::uint4)
          : b.cast(unpack_codes(b, given, packed.bits), packed.bits == 8 ? DataType::uint8 : DataType::uint4);
  return slice(b.reshape(each, {packed.rows, width * 8 / packed.bits}), 1, 0, packed.blocks);
}

std::optional<Value> as_weight(Builder& b, const PackedRows& packed, const Value& scales,
                               const std::optional<Value>& zero_points, DataType type) {
  const bool known = b.program().is_known(scales) && (!zero_points || b.program().is_known(*zero_points));
  const DataType nibble = zero_points ? DataType::uint4 : DataType::int4;
  const DataType byte = zero_points ? DataType::uint8 : DataType::int8;
  if (!known || !b.program().is_known(packed.bytes) || bits_of(scales.type) > 32) return std::nullopt;
  const auto spread = [&](const Value& x) {
    return broadcast(unsqueeze(x, 2), {packed.rows, packed.blocks, packed.block_size});
  };
  const AffineWeight weight{.codes = reinterpreted(b, packed.bytes, packed.bits == 4 ? nibble : byte),
                            .scales = spread(scales),
                            .zero_points = zero_points ? std::optional(spread(*zero_points)) : std::nullopt,
                            .excess = !zero_points,
                            .two_bits = packed.bits == 2};
  return pack_affine(b, weight, type, {packed.rows, packed.blocks * packed.block_size});
}

}  // namespace

void check_packed_bytes(const PackedRows& packed) {
  require_bytes(packed.bytes, "quantized weights");
  require_count(packed.bytes, "the quantized weights",
                packed.rows * packed.blocks * packed.block_size / (8 / packed.bits));
}

Value dequantize_rows(Builder& b, const PackedRows& packed, DataType type,
                      const std::optional<Value>& block_of_column) {
  const std::int64_t columns = packed.blocks * packed.block_size;
  check_packed_bytes(packed);
  require_float(packed.scales);
  require_count(packed.scales, "the scales", packed.rows * packed.blocks);
  const Value scales = b.reshape(packed.scales, {packed.rows, packed.blocks});
  const std::optional<Value> zero_points = zero_points_of(b, packed);
  if (!block_of_column) {
    if (std::optional<Value> weight = as_weight(b, packed, scales, zero_points, type)) return *std::move(weight);
  }

  const Value blocks =
      block_of_column ? *block_of_column : b.div(b.iota(columns), static_cast<double>(packed.block_size));
  const auto spread = [&](const Value& x) { return gather(b, b.cast(x, DataType::float32), blocks, 1); };
  const Value codes = b.reshape(unpack_codes(b, packed.bytes, packed.bits), {packed.rows, columns});
  const Value centred =
      b.sub(b.cast(slice(codes, 1, 0, blocks.count()), DataType::float32),
            zero_points ? Operand(spread(*zero_points)) : static_cast<double>(1 << (packed.bits - 1)));
  return b.cast(b.mul(centred, spread(scales)), type);
}

Value dequantize_bnb4(Builder& b, const Value& bytes, const Value& scales, const Shape& shape, std::int64_t block_size,
                      bool normal_float, DataType type) {
  const std::int64_t count = element_count(shape);
  const std::int64_t blocks = divide_up(count, block_size);
  require_bytes(bytes, "quantized weights");
  require_count(bytes, "the quantized weights", divide_up(count, 2));
  require_float(scales);
  require_count(scales, "the scales", blocks);
  if (!b.program().is_known(bytes) || !b.program().is_known(scales))
    throw Error("the quantized weights and their scales must depend on no input", Cause::unsupported);
  if (type == DataType::float64 || scales.type == DataType::float64)
    throw Error("bnb4 weights are not supported in float64", Cause::unsupported);
  const Value whole = b.pad(b.reshape(bytes, {bytes.count()}), {0}, {blocks * block_size / 2 - bytes.count()},
                            b.filled({}, 0, bytes.type));
  const AffineWeight weight{.codes = reinterpreted(b, whole, DataType::uint4),
                            .scales = broadcast(b.reshape(scales, {blocks, 1}), {blocks, block_size}),
                            .decoder = &bnb4_decoder(normal_float)};
  return pack_affine(b, weight, type, shape).value();
}

std::int64_t bits_attribute(const Call& call, std::string_view name) {
  const std::int64_t bits = call.integer(name, 4);
  if (bits != 2 && bits != 4 && bits != 8) fail("the attribute \"{}\" must be 2, 4 or 8, not {}", name, bits);
  return bits;
}

}  // namespace hekla

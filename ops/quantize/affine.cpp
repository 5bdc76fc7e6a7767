#include "ops/quantize/affine.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "backend/base/arithmetic.hpp"
#include "backend/execution/block_maker.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/execution/nibbles.hpp"
#include "ops/quantize/blocks.hpp"
#include "ops/regroup.hpp"

namespace hekla {
namespace {

// Kernels read up to this many bytes at once, and no read may straddle two blocks.
constexpr std::int64_t unit_bytes = 8;
// Short groups share a block, so that its padding does not count.
constexpr std::int64_t least_group = 8;
constexpr std::int64_t least_lone_group = 256;
constexpr std::int64_t usual_block = 1024;
// A longer group is cut up, so that a part of a weight can be bound alone.
constexpr std::int64_t longest_group = 4096;

std::vector<float> field_of(std::span<const std::byte> block, const WeightFormat::Field& field, std::int64_t count) {
  const Tensor stored(field.type, {count}, block.subspan(field.start, size_of(field.type, count)));
  const Tensor floats = convert(stored, DataType::float32);
  return {floats.values<float>().begin(), floats.values<float>().end()};
}

/// Four for each byte of the field.
std::vector<float> two_bit_codes(std::span<const std::byte> block, const WeightFormat::Field& field,
                                 std::int64_t count) {
  const int middle = field.type == DataType::int8 ? 2 : 0;
  std::vector<float> codes(count);
  for (std::int64_t index = 0; index < count; ++index) {
    const int bits = std::to_integer<int>(block[field.start + index / 4]) >> index % 4 * 2 & 3;
    codes[index] = static_cast<float>((bits ^ middle) - middle);
  }
  return codes;
}

constexpr std::array<float, 16> fp4_levels{0,     1.0F / 192,  2.0F / 3,  1,  1.0F / 3,  0.5F,  1.0F / 6,  0.25F,
                                           -0.0F, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F};
constexpr std::array<float, 16> nf4_levels{
    -1,         -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
    0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F, 0.44070983F,  0.562617F,    0.72295684F,   1};

template <const std::array<float, 16>& Levels>
std::vector<float> bnb4_levels(std::span<const std::byte> block, const WeightFormat::Field& field, std::int64_t count) {
  std::vector<float> levels(count);
  for (std::int64_t index = 0; index < count; ++index)
    levels[index] = Levels[nibble_at(&block[field.start], index ^ 1)];
  return levels;
}

template <auto CodesOf>
void decode_affine(const WeightFormat& format, std::span<const std::byte> block, std::span<float> elements) {
  const std::int64_t groups = format.block_size / format.group_size;
  const std::vector codes = CodesOf(block, format.codes, format.block_size);
  const std::vector scales = format.scales ? field_of(block, *format.scales, groups) : std::vector(groups, 1.0F);
  const std::vector zero_points =
      format.zero_points ? field_of(block, *format.zero_points, groups) : std::vector(groups, 0.0F);
  for (std::int64_t index = 0; index < format.block_size; ++index) {
    const std::int64_t group = index / format.group_size;
    elements[index] = (codes[index] - zero_points[group]) * scales[group];
  }
}

const SpanDecoder* affine_spans(const WeightFormat& format) {
  static constexpr SpanDecoder nibbles{"spans_affine.glsl", 9};
  static constexpr SpanDecoder bytes{"spans_affine.glsl", 17};
  const auto is_small = [](const WeightFormat::Field& field) {
    return !is_float(field.type) && bits_of(field.type) <= 8;
  };
  const bool whole_groups = format.group_size == SpanDecoder::span / 2 || format.group_size % SpanDecoder::span == 0;
  const bool suits =
      format.scales && whole_groups && is_small(format.codes) && is_small(format.zero_points.value_or(format.codes));
  if (!suits) return nullptr;
  return bits_of(format.codes.type) == 4 ? &nibbles : &bytes;
}

constexpr BlockDecoder affine_decoder{
    .shader = "decode_affine.glsl", .decode = decode_affine<field_of>, .spans = affine_spans};
constexpr BlockDecoder two_bit_decoder{.shader = "decode_affine_two_bits.glsl", .decode = decode_affine<two_bit_codes>};
constexpr BlockDecoder minifloat_decoder{.shader = "decode_minifloats.glsl", .decode = decode_affine<field_of>};
constexpr BlockDecoder fp4_decoder{.shader = "decode_bnb_fp4.glsl", .decode = decode_affine<bnb4_levels<fp4_levels>>};
constexpr BlockDecoder nf4_decoder{.shader = "decode_bnb_nf4.glsl", .decode = decode_affine<bnb4_levels<nf4_levels>>};

const BlockDecoder* decoder_of(const AffineWeight& weight) {
  if (weight.decoder != nullptr) return weight.decoder;
  if (is_minifloat(weight.codes.type)) return &minifloat_decoder;
  return weight.two_bits ? &two_bit_decoder : &affine_decoder;
}

/// The elements of `WeightFormat::codes` that a block has.
std::int64_t stored_codes(const WeightFormat& format) {
  return format.block_size / (format.decoder == &two_bit_decoder ? 4 : 1);
}

/// A block has its codes, then its scales, then its zero points, each in the type that the model has it.
WeightFormat affine_format(const AffineWeight& weight, std::int64_t group_size) {
  const std::uint64_t sharing = divide_up(usual_block, group_size);
  const auto groups = static_cast<std::int64_t>(group_size < least_lone_group ? std::bit_ceil(sharing) : 1);
  WeightFormat format{.decoder = decoder_of(weight), .block_size = groups * group_size, .group_size = group_size};
  const auto add_field = [&](DataType type, std::int64_t count) {
    const auto start = round_up<std::int64_t>(format.block_bytes, size_of(type, 1));
    format.block_bytes = start + static_cast<std::int64_t>(size_of(type, count));
    return WeightFormat::Field{type, start};
  };
  format.codes = add_field(weight.codes.type, stored_codes(format));
  if (weight.scales) format.scales = add_field(weight.scales->type, groups);
  if (weight.zero_points) format.zero_points = add_field(weight.zero_points->type, groups);
  format.block_bytes = round_up(format.block_bytes, unit_bytes);
  return format;
}

/// Takes the codes, then the scale and the zero point of each group where the format has them. The last block is filled
/// up with zeros.
class PackAffine final : public BlockMaker {
 public:
  PackAffine(const WeightFormat& format, bool excess) : BlockMaker(format), excess_(excess) {}

  [[nodiscard]] bool excess() const { return excess_; }
  [[nodiscard]] std::string describe() const override {
    return (excess_ ? "centre and pack " : "pack ") + format().describe();
  }

 private:
  void make_block(std::span<const Tensor> inputs, std::int64_t block, std::byte* to) const override {
    const WeightFormat& held = format();
    const std::int64_t groups = held.block_size / held.group_size;
    deal_out(inputs[0], held.codes, stored_codes(held), block, to);
    if (excess_) flip_top_bits(to + held.codes.start);
    if (held.scales) deal_out(inputs[1], *held.scales, groups, block, to);
    if (held.zero_points) deal_out(inputs.back(), *held.zero_points, groups, block, to);
  }

  /// Copies a block's `each` elements into their field.
  static void deal_out(const Tensor& elements, const WeightFormat::Field& field, std::int64_t each, std::int64_t block,
                       std::byte* to) {
    const std::byte* const from = elements.bytes().data();
    const auto bits = static_cast<std::int64_t>(bits_of(field.type));
    const std::int64_t first = block * each;
    const std::int64_t own = std::min(each, element_count(elements.shape()) - first);
    if (first * bits % 8 == 0 && own * bits % 8 == 0) {
      std::memcpy(to + field.start, from + first * bits / 8, own * bits / 8);
    } else {
      for (std::int64_t index = 0; index < own; ++index)
        set_nibble(to + field.start, index, nibble_at(from, first + index));
    }
  }

  void flip_top_bits(std::byte* codes) const {
    const auto count = static_cast<std::int64_t>(size_of(format().codes.type, stored_codes(format())));
    const std::int64_t bits =
        format().decoder == &two_bit_decoder ? 2 : static_cast<std::int64_t>(bits_of(format().codes.type));
    const std::uint64_t tops = ~std::uint64_t{0} / ((1U << bits) - 1) << (bits - 1);
    std::int64_t done = 0;
    for (std::uint64_t word = 0; done + unit_bytes <= count; done += unit_bytes) {
      std::memcpy(&word, codes + done, sizeof word);
      word ^= tops;
      std::memcpy(codes + done, &word, sizeof word);
    }
    for (; done < count; ++done) codes[done] ^= static_cast<std::byte>(tops);
  }

  bool excess_;
};

/// How many neighbouring elements of `x` are always one and the same.
std::int64_t repeats_of(const Value& x) {
  const Runs runs = runs_of(x);
  return runs.empty() || runs.back().stride != 0 ? 1 : static_cast<std::int64_t>(runs.back().size);
}

/// One element for each `group_size` of those that `x` repeats.
Value one_for_each_group(const Value& x, std::int64_t group_size) {
  Value y{.tensor = x.tensor, .type = x.type, .offset = x.offset};
  for (const Run& run : runs_of(x)) {
    y.shape.push_back(run.size);
    y.strides.push_back(run.stride);
  }
  y.shape.back() = y.shape.back() / group_size;
  return y;
}

/// Undoes that.
Value one_for_each_element(const Value& x, std::int64_t group_size) {
  Shape shape = x.shape;
  shape.push_back(group_size);
  return broadcast(unsqueeze(x, x.rank()), shape);
}

}  // namespace

const BlockDecoder& bnb4_decoder(bool normal_float) { return normal_float ? nf4_decoder : fp4_decoder; }

WeightFormat symmetric_format(DataType codes, DataType scales, std::int64_t group_size) {
  return affine_format({.codes = {.type = codes}, .scales = Value{.type = scales}}, group_size);
}

std::optional<Value> pack_affine(Builder& b, const AffineWeight& weight, DataType type, const Shape& shape) {
  const std::int64_t count = weight.codes.count() * (weight.two_bits ? 4 : 1);
  std::int64_t group_size = count;
  for (const std::optional<Value>& parameter : {weight.scales, weight.zero_points}) {
    if (parameter) group_size = std::gcd(group_size, repeats_of(*parameter));
  }
  if (group_size < least_group || (weight.two_bits && group_size % 4 != 0)) return std::nullopt;
  while (group_size > longest_group && group_size % (2 * least_group) == 0) group_size /= 2;

  const WeightFormat format = affine_format(weight, group_size);
  Values inputs{weight.codes};
  for (const std::optional<Value>& parameter : {weight.scales, weight.zero_points}) {
    if (parameter) inputs.push_back(one_for_each_group(*parameter, group_size));
  }
  const Value bytes = b.emit(std::make_shared<PackAffine>(format, weight.excess), std::move(inputs), DataType::uint8,
                             {divide_up(count, format.block_size) * format.block_bytes});
  return dense_view(decoded_blocks(b, bytes, format, type).tensor, type, shape);
}

std::optional<Value> repack_affine(Builder& b, const Value& x) {
  const Program& program = b.program();
  const std::shared_ptr<const WeightFormat> format = program.slot(x.tensor).format;
  if (!format || (format->decoder != &affine_decoder && format->decoder != &minifloat_decoder)) return std::nullopt;
  const Slot& bytes = program.slot(program.blocks_of(x.tensor).tensor);
  if (bytes.producers.empty() || program.operation(bytes.producers[0]).as<PackAffine>() == nullptr) return std::nullopt;

  const Values& inputs = program.operation(bytes.producers[0]).inputs;
  const auto parameter = [&](const Value& each) {
    return seen_through(x, one_for_each_element(each, format->group_size));
  };
  const std::optional<Value> codes = seen_through(x, inputs[0]);
  if (!codes) return std::nullopt;
  const AffineWeight weight{.codes = *codes,
                            .scales = format->scales ? parameter(inputs[1]) : std::nullopt,
                            .zero_points = format->zero_points ? parameter(inputs.back()) : std::nullopt,
                            .excess = program.operation(bytes.producers[0]).as<PackAffine>()->excess()};
  if ((format->scales && !weight.scales) || (format->zero_points && !weight.zero_points)) return std::nullopt;
  return pack_affine(b, weight, x.type, x.shape);
}

}  // namespace hekla

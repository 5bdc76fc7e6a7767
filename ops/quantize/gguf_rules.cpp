#include <cstring>

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/block_maker.hpp"
#include "backend/graph/block_formats.hpp"
#include "ops/builtin.hpp"
#include "ops/quantize/affine.hpp"
#include "ops/quantize/blocks.hpp"
#include "ops/quantize/gguf_decoders.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

/// Lays a file's blocks out as the device holds them, where a block may be several of the file's. Padding is zeros.
class MoveBlocks final : public BlockMaker {
 public:
  /// Takes one of the file's blocks, its index within the device's, and that.
  using Move = std::function<void(const std::byte*, std::int64_t, std::byte*)>;

  MoveBlocks(const BlockFormat& stored, const WeightFormat& held, Move move)
      : BlockMaker(held), stored_(stored), move_(std::move(move)) {}

  [[nodiscard]] std::string describe() const override { return formatted("lay out {}", stored_.name); }

 private:
  void make_block(std::span<const Tensor> inputs, std::int64_t block, std::byte* to) const override {
    const std::int64_t together = format().block_size / stored_.size;
    const std::span<const std::byte> from = inputs[0].bytes().subspan(block * together * stored_.bytes);
    const std::int64_t count = std::min(together, std::ssize(from) / stored_.bytes);
    for (std::int64_t index = 0; index < count; ++index) move_(&from[index * stored_.bytes], index, to);
  }

  BlockFormat stored_;
  Move move_;
};

// A block of Q4_0 or Q8_0 is a half and then 32 codes.
constexpr std::int64_t gguf_scale_bytes = 2;

/// The file has the first 16 codes in the low halves of its bytes, and the others in the high halves. It stores each
/// with 8 added.
void move_nibbles(const std::byte* block, std::int64_t index, std::byte* codes) {
  const auto gathered = [](std::uint64_t bytes) {
    bytes &= 0x0F0F0F0F0F0F0F0F;
    bytes = (bytes | bytes >> 4) & 0x00FF00FF00FF00FF;
    bytes = (bytes | bytes >> 8) & 0x0000FFFF0000FFFF;
    return static_cast<std::uint32_t>(bytes | bytes >> 16) ^ 0x88888888;
  };
  std::array<std::uint64_t, 2> stored{};
  std::memcpy(stored.data(), block + gguf_scale_bytes, sizeof stored);
  const std::array words{gathered(stored[0]), gathered(stored[1]), gathered(stored[0] >> 4), gathered(stored[1] >> 4)};
  std::memcpy(codes + sizeof words * index, words.data(), sizeof words);
}

Value laid_out(Builder& b, const Value& bytes, const BlockFormat& stored, const WeightFormat& held,
               const MoveBlocks::Move& move, const Shape& shape) {
  const std::int64_t count = divide_up(element_count(shape), held.block_size) * held.block_bytes;
  const bool is_as_stored = held.block_size == stored.size && held.block_bytes == stored.bytes;
  const Value moved = is_as_stored
                          ? bytes
                          : b.emit(std::make_shared<MoveBlocks>(stored, held, move), {bytes}, DataType::uint8, {count});
  return dense_view(decoded_blocks(b, moved, held, DataType::float32).tensor, DataType::float32, shape);
}

/// Q4_0 and Q8_0 are ONNX's own blocks in another order, and so share their kernels.
Value affine_blocks(Builder& b, const Value& bytes, const BlockFormat& format, const Shape& shape) {
  const bool nibbles = format.name == "Q4_0";
  const WeightFormat held = symmetric_format(nibbles ? DataType::int4 : DataType::int8, DataType::float16, format.size);
  const auto move = [nibbles, scales = held.scales.value().start](const std::byte* block, std::int64_t index,
                                                                  std::byte* to) {
    std::memcpy(to + scales + gguf_scale_bytes * index, block, gguf_scale_bytes);
    if (nibbles) {
      move_nibbles(block, index, to);
    } else {
      std::memcpy(to + 32 * index, block + gguf_scale_bytes, 32);
    }
  };
  return laid_out(b, bytes, format, held, move, shape);
}

Value aligned_blocks(Builder& b, const Value& bytes, const BlockFormat& format, const Shape& shape) {
  const GgufDecoder& decoder = gguf_decoder(format.name);
  const std::vector fields = decoder.field_bytes.empty() ? std::vector{format.bytes} : decoder.field_bytes;
  const std::int64_t together = gguf_device_block / format.size;
  // The decoders take up to 16 elements at once, which lie in as many bytes.
  const WeightFormat held{.decoder = &decoder.decoder,
                          .block_size = gguf_device_block,
                          .block_bytes = round_up<std::int64_t>(together * format.bytes, 8),
                          .group_size = 16};
  const auto move = [=](const std::byte* block, std::int64_t index, std::byte* field) {
    for (const std::int64_t size : fields) {
      std::memcpy(field + index * size, block, size);
      block += size;
      field += together * size;
    }
  };
  return laid_out(b, bytes, format, held, move, shape);
}

const BlockFormat& block_format_of(const Call& call) {
  const auto name = call.require<std::string>("format");
  const BlockFormat* const format = find_block_format(name);
  if (format == nullptr) fail("there is no block format \"{}\"", name);
  return *format;
}

Value dequantize_blocks(Builder& b, const Call& call) {
  const BlockFormat& format = block_format_of(call);
  const Value& given = call.input(0);
  if (given.type != DataType::uint8 || given.rank() == 0 || given.count() == 0 || given.size(-1) % format.bytes != 0) {
    fail("rows of {} are uint8 in multiples of {}, not {} {}", format.name, format.bytes, name_of(given.type),
         to_string(given.shape));
  }
  if (!b.program().is_known(given)) fail("quantized blocks must be weights, which depend on no input");
  Shape shape = given.shape;
  shape.back() = shape.back() / format.bytes * format.size;
  const Value bytes = b.reshape(given, {given.count()});
  const bool is_affine = format.name == "Q4_0" || format.name == "Q8_0";
  return is_affine ? affine_blocks(b, bytes, format, shape) : aligned_blocks(b, bytes, format, shape);
}

}  // namespace

void add_gguf_rules(Rules& rules) { rules.add("DequantizeBlocks", dequantize_blocks).checks(block_format_of); }

}  // namespace hekla

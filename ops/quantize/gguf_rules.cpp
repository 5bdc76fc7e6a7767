#include <cstring>

#include "backend/base/arithmetic.hpp"
#include "backend/base/formatted.hpp"
#include "backend/base/parallel.hpp"
#include "backend/graph/block_formats.hpp"
#include "ops/builtin.hpp"
#include "ops/quantize/affine.hpp"
#include "ops/quantize/blocks.hpp"
#include "ops/quantize/gguf_decoders.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

/// Makes a tensor from a file's blocks, each of which has its own bytes in it. The others are zeros.
class MoveBlocks final : public HostPrimitive {
 public:
  /// Takes a block, its index and all of the result.
  using Move = std::function<void(const std::byte*, std::int64_t, std::byte*)>;

  MoveBlocks(const BlockFormat& format, std::string_view part, Move move)
      : format_(format), part_(part), move_(std::move(move)) {}

  [[nodiscard]] std::string describe() const override { return formatted("the {} of {}", part_, format_.name); }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    constexpr std::int64_t blocks_a_task = 16384;
    const Value& y = operation.outputs[0];
    const std::span<const std::byte> from = inputs[0].bytes();
    const std::int64_t blocks = std::ssize(from) / format_.bytes;
    std::vector<std::byte> bytes(size_of(y.type, y.count()));
    for_each_in_parallel(divide_up(blocks, blocks_a_task), [&](std::size_t task) {
      const auto first = static_cast<std::int64_t>(task) * blocks_a_task;
      for (std::int64_t block = first; block < std::min(first + blocks_a_task, blocks); ++block)
        move_(&from[block * format_.bytes], block, bytes.data());
    });
    return {Tensor::of(y.type, y.shape, std::move(bytes))};
  }

 private:
  BlockFormat format_;
  std::string_view part_;
  Move move_;
};

// A block of Q4_0 or Q8_0 is a half and then 32 codes.
constexpr std::int64_t gguf_scale_bytes = 2;

void move_scale(const std::byte* block, std::int64_t index, std::byte* scales) {
  std::memcpy(scales + gguf_scale_bytes * index, block, gguf_scale_bytes);
}

void move_bytes(const std::byte* block, std::int64_t index, std::byte* codes) {
  std::memcpy(codes + 32 * index, block + gguf_scale_bytes, 32);
}

/// The file has the first 16 codes in the low halves of its bytes, and the others in the high halves.
void move_nibbles(const std::byte* block, std::int64_t index, std::byte* codes) {
  const auto gathered = [](std::uint64_t bytes) {
    bytes &= 0x0F0F0F0F0F0F0F0F;
    bytes = (bytes | bytes >> 4) & 0x00FF00FF00FF00FF;
    bytes = (bytes | bytes >> 8) & 0x0000FFFF0000FFFF;
    return static_cast<std::uint32_t>(bytes | bytes >> 16);
  };
  std::array<std::uint64_t, 2> stored{};
  std::memcpy(stored.data(), block + gguf_scale_bytes, sizeof stored);
  const std::array words{gathered(stored[0]), gathered(stored[1]), gathered(stored[0] >> 4), gathered(stored[1] >> 4)};
  std::memcpy(codes + sizeof words * index, words.data(), sizeof words);
}

/// Q4_0 and Q8_0 are ONNX's own blocks in another order, and so share their kernels.
Value affine_blocks(Builder& b, const Value& bytes, const BlockFormat& format, const Shape& shape) {
  const std::int64_t blocks = std::int64_t{bytes.count()} / format.bytes;
  const bool nibbles = format.name == "Q4_0";
  const Value codes = b.emit(std::make_shared<MoveBlocks>(format, "codes", nibbles ? move_nibbles : move_bytes),
                             {bytes}, nibbles ? DataType::int4 : DataType::int8, {blocks * format.size});
  const Value scales =
      b.emit(std::make_shared<MoveBlocks>(format, "scales", move_scale), {bytes}, DataType::float16, {blocks, 1});
  const AffineWeight weight{.codes = codes, .scales = broadcast(scales, {blocks, format.size}), .excess = nibbles};
  return pack_affine(b, weight, DataType::float32, shape).value();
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
  const auto move = [=](const std::byte* block, std::int64_t index, std::byte* all) {
    std::byte* field = all + index / together * held.block_bytes;
    for (const std::int64_t size : fields) {
      std::memcpy(field + index % together * size, block, size);
      block += size;
      field += together * size;
    }
  };
  const std::int64_t count = divide_up(std::int64_t{bytes.count()}, together * format.bytes) * held.block_bytes;
  const Value aligned =
      together == 1 && held.block_bytes == format.bytes
          ? bytes
          : b.emit(std::make_shared<MoveBlocks>(format, "fields", move), {bytes}, DataType::uint8, {count});
  return dense_view(decoded_blocks(b, aligned, held, DataType::float32).tensor, DataType::float32, shape);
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

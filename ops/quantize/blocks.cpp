#include "ops/quantize/blocks.hpp"

#include "backend/execution/host_primitive.hpp"
#include "backend/execution/host_tensor.hpp"

namespace hekla {
namespace {

class DecodeBlocks final : public HostPrimitive {
 public:
  explicit DecodeBlocks(const WeightFormat& format) : format_(format) {}

  [[nodiscard]] std::string describe() const override { return "decode " + format_.describe(); }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const std::span<const std::byte> bytes = inputs[0].bytes();
    const std::int64_t blocks = std::ssize(bytes) / format_.block_bytes;
    std::vector<float> elements(blocks * format_.block_size);
    for (std::int64_t block = 0; block < blocks; ++block) {
      format_.decoder->decode(format_, bytes.subspan(block * format_.block_bytes, format_.block_bytes),
                              std::span(elements).subspan(block * format_.block_size, format_.block_size));
    }
    const Tensor floats = Tensor::of(DataType::float32, {blocks * format_.block_size}, std::move(elements));
    return {convert(floats, operation.outputs[0].type)};
  }

 private:
  WeightFormat format_;
};

Value all_blocks(Builder& b, std::span<const Value> weights) {
  Values bytes;
  for (const Value& weight : weights) bytes.push_back(b.program().blocks_of(weight.tensor));
  return decoded_blocks(b, b.concat(bytes, 0), *b.program().slot(weights[0].tensor).format, weights[0].type);
}

}  // namespace

Value decoded_blocks(Builder& b, const Value& bytes, const WeightFormat& format, DataType type) {
  const std::int64_t count = bytes.count();
  if (count % format.block_bytes != 0) fail("{} bytes are not whole blocks of {}", count, format.block_bytes);
  Value y =
      b.emit(std::make_shared<DecodeBlocks>(format), {bytes}, type, {count / format.block_bytes * format.block_size});
  Slot& made = b.program().slot(y.tensor);
  if (!made.constant) fail("quantized blocks must be weights, which depend on no input");
  made.residence = Residence::weights;
  made.format = std::make_shared<const WeightFormat>(format);
  return y;
}

Value stacked_blocks(Builder& b, std::span<const Value> weights) {
  Value y = weights[0];
  y.shape.insert(y.shape.begin(), std::ssize(weights));
  y.strides.insert(y.strides.begin(), b.program().slot(y.tensor).count);
  y.tensor = all_blocks(b, weights).tensor;
  return y;
}

Value joined_blocks(Builder& b, std::span<const Value> weights) {
  const Value all = all_blocks(b, weights);
  return dense_view(all.tensor, all.type, {all.count() / weights[0].size(1), weights[0].size(1)});
}

}  // namespace hekla

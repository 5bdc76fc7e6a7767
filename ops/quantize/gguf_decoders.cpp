// The reference's twins of shaders/decode_gguf_*.glsl, each as a function that gives one element of a block.

#include "ops/quantize/gguf_decoders.hpp"

#include <Eigen/Core>
#include <cmath>
#include <map>

namespace hekla {
namespace {

class GgufBlock {
 public:
  explicit GgufBlock(std::span<const std::byte> bytes) : bytes_(bytes) {}

  [[nodiscard]] int byte(int place) const { return std::to_integer<int>(bytes_[place]); }

  [[nodiscard]] float half(int start, int index = 0) const {
    const int place = start + 2 * index;
    return static_cast<float>(
        Eigen::numext::bit_cast<Eigen::half>(static_cast<std::uint16_t>(byte(place) | byte(place + 1) << 8)));
  }

  /// An entry of an array that fills the lowest `width` bits of `run` bytes, then their next bits, and so on.
  [[nodiscard]] int entry(int start, int width, int run, int index) const {
    const int layers = 8 / width;
    return byte(start + index / (run * layers) * run + index % run) >> index / run % layers * width &
           ((1 << width) - 1);
  }

 private:
  std::span<const std::byte> bytes_;
};

float times(float scale, int code) { return scale * static_cast<float>(code); }

float q4_1(GgufBlock b, int i) { return times(b.half(0, i / 32), b.entry(32, 4, 16, i)) + b.half(16, i / 32); }

float q5_0(GgufBlock b, int i) {
  return times(b.half(0, i / 32), b.entry(48, 4, 16, i) + 16 * b.entry(16, 1, 1, i) - 16);
}

float q5_1(GgufBlock b, int i) {
  return times(b.half(0, i / 32), b.entry(64, 4, 16, i) + 16 * b.entry(32, 1, 1, i)) + b.half(16, i / 32);
}

float q2_k(GgufBlock b, int i) {
  const int factors = b.byte(i / 16);
  return times(b.half(80), factors % 16 * b.entry(16, 2, 32, i)) - times(b.half(82), factors / 16);
}

float q3_k(GgufBlock b, int i) {
  const int scale = b.entry(96, 4, 8, i / 16) + 16 * b.entry(104, 2, 4, i / 16) - 32;
  return times(b.half(108), scale * (b.entry(32, 2, 32, i) + 4 * b.entry(0, 1, 32, i) - 4));
}

/// Q4_K and Q5_K begin with two halves, which multiply a scale and a minimum of six bits for each 32 elements.
float with_six_bit_factors(GgufBlock b, int i, int code) {
  const int group = i / 32;
  const auto factor = [&](int which) {
    const int own = b.byte(4 + 4 * which + group % 4);
    return group < 4 ? own % 64 : b.entry(12, 4, 4, 4 * which + group % 4) + own / 64 * 16;
  };
  return times(b.half(0), factor(0) * code) - times(b.half(2), factor(1));
}

float q4_k(GgufBlock b, int i) { return with_six_bit_factors(b, i, b.entry(16, 4, 32, i)); }

float q5_k(GgufBlock b, int i) {
  return with_six_bit_factors(b, i, b.entry(48, 4, 32, i) + 16 * b.entry(16, 1, 32, i));
}

float q6_k(GgufBlock b, int i) {
  const int scale = (b.byte(192 + i / 16) ^ 128) - 128;
  return times(b.half(208), scale * (b.entry(0, 4, 64, i) + 16 * b.entry(128, 2, 32, i) - 32));
}

constexpr std::array iq4_levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

float iq4_nl(GgufBlock b, int i) { return times(b.half(0, i / 32), iq4_levels.at(b.entry(16, 4, 16, i))); }

float iq4_xs(GgufBlock b, int i) {
  const int scale = b.entry(4, 4, 1, i / 32) + 16 * b.entry(2, 2, 1, i / 32) - 32;
  return times(b.half(0), scale * iq4_levels.at(b.entry(8, 4, 16, i)));
}

float mxfp4(GgufBlock b, int i) {
  constexpr std::array magnitudes{0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F};
  const int code = b.entry(8, 4, 16, i);
  return std::ldexp(code < 8 ? magnitudes.at(code) : -magnitudes.at(code - 8), b.byte(i / 32) - 127);
}

template <auto Element>
void decode_each(const WeightFormat& /*format*/, std::span<const std::byte> block, std::span<float> elements) {
  for (int index = 0; index < gguf_device_block; ++index) elements[index] = Element(GgufBlock(block), index);
}

constexpr SpanDecoder q4_k_spans{"spans_gguf_q4_k.glsl", 12, gguf_device_block};
constexpr SpanDecoder q5_k_spans{"spans_gguf_q5_k.glsl", 20, gguf_device_block};
constexpr SpanDecoder q6_k_spans{"spans_gguf_q6_k.glsl", 15, gguf_device_block};

template <const SpanDecoder& Spans>
const SpanDecoder* always(const WeightFormat& /*format*/) {
  return &Spans;
}

}  // namespace

const GgufDecoder& gguf_decoder(std::string_view format) {
  static const std::map<std::string_view, GgufDecoder> decoders{
      {"Q4_1", {{"decode_gguf_q4_1.glsl", decode_each<q4_1>}, {2, 2, 16}}},
      {"Q5_0", {{"decode_gguf_q5_0.glsl", decode_each<q5_0>}, {2, 4, 16}}},
      {"Q5_1", {{"decode_gguf_q5_1.glsl", decode_each<q5_1>}, {2, 2, 4, 16}}},
      {"Q2_K", {{"decode_gguf_q2_k.glsl", decode_each<q2_k>}, {}}},
      {"Q3_K", {{"decode_gguf_q3_k.glsl", decode_each<q3_k>}, {}}},
      {"Q4_K", {{"decode_gguf_q4_k.glsl", decode_each<q4_k>, always<q4_k_spans>}, {}}},
      {"Q5_K", {{"decode_gguf_q5_k.glsl", decode_each<q5_k>, always<q5_k_spans>}, {}}},
      {"Q6_K", {{"decode_gguf_q6_k.glsl", decode_each<q6_k>, always<q6_k_spans>}, {}}},
      {"IQ4_NL", {{"decode_gguf_iq4_nl.glsl", decode_each<iq4_nl>}, {2, 16}}},
      {"IQ4_XS", {{"decode_gguf_iq4_xs.glsl", decode_each<iq4_xs>}, {}}},
      {"MXFP4", {{"decode_gguf_mxfp4.glsl", decode_each<mxfp4>}, {1, 16}}},
  };
  return decoders.at(format);
}

}  // namespace hekla

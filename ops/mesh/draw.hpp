#pragma once

#include "backend/execution/encoder.hpp"

namespace hekla {

/// Draws triangles into [height, width, channels]. The inputs have a row for each corner of each triangle: its
/// position in Vulkan's clip space, and from one to four attributes.
class Draw final : public Primitive {
 public:
  enum class Result : std::uint8_t {
    attributes,  ///< Of the nearest triangle, or zeros.
    blended,     ///< Four, laid over each other by the last in the order of the triangles that pass the depth test.
    surface,     ///< The nearest triangle's number and its depth, or -1 and 1.
  };

  Draw(Result result, std::int64_t height, std::int64_t width) : result_(result), height_(height), width_(width) {}

  [[nodiscard]] InputUse use_of(std::size_t input) const override {
    return input == 0 ? InputUse::coordinates : InputUse::compared;
  }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;

 private:
  [[nodiscard]] std::int64_t channels(const Operation& operation) const {
    return result_ == Result::surface ? Size(2) : operation.inputs[1].size(1);
  }
  [[nodiscard]] std::array<float, 4> background() const {
    return result_ == Result::surface ? std::array<float, 4>{-1, 1} : std::array<float, 4>{};
  }

  Result result_;
  std::int64_t height_;
  std::int64_t width_;
};

}  // namespace hekla

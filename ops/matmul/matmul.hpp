#pragma once

#include "ops/builder.hpp"
#include "ops/matmul/tiles.hpp"
#include "ops/window.hpp"

namespace hekla {

// Both primitives take two operands of one type, or else bytes: int8 on the right, and int8 or uint8 on the left. The
// result is then int32, and the left ones count less their `excess_of`, since tensor cores do not mix signs.

constexpr std::int64_t excess_of(DataType type) { return type == DataType::uint8 ? 128 : 0; }

/// result[batch, m, n] = sum over k of left[batch, m, k] * right[batch, n, k]
class MatMul final : public Primitive {
 public:
  explicit MatMul(MatmulSize size) : size_(size) {}

  [[nodiscard]] const MatmulSize& size() const { return size_; }

  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const override { return InputUse::multiplied; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] Doubles doubles() const override { return Doubles::computed; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;
  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override;

 private:
  MatmulSize size_;
};

/// Convolves images [image, place…, channel] with weights [filter, tap…, channel of the filter's group].
class Convolution final : public Primitive {
 public:
  Convolution(Window window, std::int64_t groups, std::int64_t padding = 0)
      : window_(std::move(window)), groups_(groups), padding_(padding) {}

  [[nodiscard]] const Window& window() const { return window_; }
  [[nodiscard]] std::int64_t groups() const { return groups_; }
  /// What lies around the images, as they would store it. Only bytes have another than zero.
  [[nodiscard]] std::int64_t padding() const { return padding_; }
  /// Whether its groups are too narrow for a matmul's tiles. The direct kernels for those want filters innermost.
  [[nodiscard]] bool has_narrow_groups(const Operation& operation) const;

  [[nodiscard]] InputUse use_of(std::size_t /*input*/) const override { return InputUse::multiplied; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] Doubles doubles() const override { return Doubles::computed; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;
  [[nodiscard]] std::vector<SplitAxis> split_axes(const Operation& operation) const override;

 private:
  /// As a matmul for each group, with a row for each output pixel.
  [[nodiscard]] MatmulSize size_of(const Operation& operation) const;

  Window window_;
  std::int64_t groups_;
  std::int64_t padding_;
};

/// The matrix product, with NumPy's rules for vectors and batches.
Value matmul(Builder& b, const Value& left, const Value& right);

/// The same for matrices of bytes that are not empty.
Value byte_matmul(Builder& b, const Value& left, const Value& right);

/// Takes and gives images with channels first, and takes weights as ONNX's Conv does.
Value convolve(Builder& b, const Value& x, const Value& weights, const Window& window, std::int64_t groups);

/// The same in one group, for bytes that are not empty.
Value byte_convolution(Builder& b, const Value& x, const Value& weights, const Window& window, std::int64_t padding);

}  // namespace hekla

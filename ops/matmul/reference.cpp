#include "backend/execution/host_tensor.hpp"
#include "ops/matmul/matmul.hpp"

namespace hekla {
namespace {

// Doubles hold the int32 sums of quantized models exactly.
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<Matrix> matrix_at(Reals& values, std::int64_t index, std::int64_t rows, std::int64_t columns) {
  return {values.data() + index * rows * columns, rows, columns};
}

double excess(const Tensor& left) { return static_cast<double>(excess_of(left.type())); }

DataType sum_type(const Tensor& left) { return is_float(left.type()) ? left.type() : DataType::int32; }

}  // namespace

std::vector<Tensor> MatMul::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  const auto [batch, m, n, k] = size_.numbers();
  Reals left = reals_of(inputs[0]) - excess(inputs[0]);
  Reals right = reals_of(inputs[1]);
  Reals y(batch * m * n);
  for (std::int64_t index = 0; index < batch; ++index) {
    matrix_at(y, index, m, n).noalias() = matrix_at(left, index, m, k) * matrix_at(right, index, n, k).transpose();
  }
  return {make_tensor(sum_type(inputs[0]), operation.outputs[0].shape, y)};
}

std::vector<Tensor> Convolution::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  const auto [groups, m, n, k] = size_of(operation).numbers();
  const std::int64_t channels = k / window_.taps();
  const std::int64_t pixels = element_count(window_.output);
  const std::int64_t input_pixels = element_count(window_.input);
  const Reals x = reals_of(inputs[0]) - excess(inputs[0]);
  Reals weights = reals_of(inputs[1]);
  Reals y = Reals::Zero(m * groups * n);
  // Each tap adds the product of the pixels under it with its own slice of the weights.
  Matrix under(m, groups * channels);
  for (std::int64_t tap = 0; tap < window_.taps(); ++tap) {
    under.setConstant(static_cast<double>(padding_) - excess(inputs[0]));
    for (std::int64_t row = 0; row < m; ++row) {
      const std::int64_t source = window_.source(row % pixels, tap);
      if (source >= 0) under.row(row) = x.segment((row / pixels * input_pixels + source) * under.cols(), under.cols());
    }
    for (std::int64_t group = 0; group < groups; ++group) {
      matrix_at(y, 0, m, groups * n).middleCols(group * n, n).noalias() +=
          under.middleCols(group * channels, channels) *
          matrix_at(weights, group, n, k).middleCols(tap * channels, channels).transpose();
    }
  }
  return {make_tensor(sum_type(inputs[0]), operation.outputs[0].shape, y)};
}

}  // namespace hekla

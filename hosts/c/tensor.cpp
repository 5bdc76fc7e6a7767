#include "hosts/c/handles.hpp"

namespace hekla::c {

DataType type_of(const hekla_tensor& tensor) {
  const DataType type = choice_of(tensor.type, DataType::float8_e8m0fnu, "a tensor's type");
  bits_of(type);  // Throws for those of ONNX's numbers that Hekla lacks.
  return type;
}

std::vector<std::int64_t> shape_of(const hekla_tensor& tensor) {
  if (tensor.rank < 0) throw std::invalid_argument("a tensor's rank is negative");
  const std::span sizes = list_of(tensor.shape, tensor.rank, "a tensor's shape");
  return {sizes.begin(), sizes.end()};
}

Tensor view_of(const hekla_tensor& tensor) {
  const DataType type = type_of(tensor);
  std::vector<std::int64_t> shape = shape_of(tensor);
  // A product that wraps is from a shape that the constructor refuses.
  std::size_t count = 1;
  for (const std::int64_t size : shape) count *= std::max<std::int64_t>(size, 0);
  const std::size_t bytes = size_of(type, static_cast<std::int64_t>(count));
  return {type, std::move(shape), list_of(static_cast<const std::byte*>(tensor.data), bytes, "a tensor's data")};
}

}  // namespace hekla::c

#include "hosts/python/arrays.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "hekla/error.hpp"

namespace hekla::python {
namespace {

namespace nb = nanobind;
using Code = nb::dlpack::dtype_code;

constexpr auto codes = std::to_array<std::pair<DataType, Code>>({
    {DataType::float32, Code::Float},
    {DataType::int64, Code::Int},
    {DataType::float16, Code::Float},
    {DataType::float64, Code::Float},
    {DataType::int32, Code::Int},
    {DataType::int16, Code::Int},
    {DataType::int8, Code::Int},
    {DataType::uint8, Code::UInt},
    {DataType::uint16, Code::UInt},
    {DataType::uint32, Code::UInt},
    {DataType::uint64, Code::UInt},
    {DataType::boolean, Code::Bool},
    {DataType::bfloat16, Code::Bfloat},
});

nb::dlpack::dtype dlpack_type(DataType type) {
  const Code code = std::ranges::find(codes, type, &std::pair<DataType, Code>::first)->second;
  return {.code = static_cast<std::uint8_t>(code), .bits = static_cast<std::uint8_t>(8 * size_of(type)), .lanes = 1};
}

DataType type_of(const Array& array) {
  for (const auto& [type, code] : codes) {
    if (dlpack_type(type) == array.dtype()) return type;
  }
  throw Error("its elements are not floats of 16 to 64 bits, integers or booleans");
}

/// How many of the last axes lie in memory as they would in a dense array, and the elements in them.
std::pair<std::size_t, std::int64_t> dense_tail(const Array& array) {
  std::size_t axes = 0;
  std::int64_t count = 1;
  for (; axes < array.ndim(); ++axes) {
    const std::size_t axis = array.ndim() - 1 - axes;
    if (array.shape(axis) != 1 && array.stride(axis) != count) break;
    count *= static_cast<std::int64_t>(array.shape(axis));
  }
  return {axes, count};
}

std::vector<std::byte> gathered(const Array& array) {
  const auto [dense, count] = dense_tail(array);
  const auto size = static_cast<std::int64_t>(array.itemsize());
  std::vector<std::byte> bytes(array.nbytes());
  std::vector<std::size_t> index(array.ndim() - dense);
  std::int64_t offset = 0;
  for (std::size_t done = 0; done < bytes.size(); done += count * size) {
    std::memcpy(&bytes[done], static_cast<const std::byte*>(array.data()) + offset * size, count * size);
    for (std::size_t axis = index.size(); axis-- > 0;) {
      offset += array.stride(axis);
      if (++index[axis] < array.shape(axis)) break;
      offset -= static_cast<std::int64_t>(std::exchange(index[axis], 0)) * array.stride(axis);
    }
  }
  return bytes;
}

}  // namespace

Tensor tensor_of(const Array& array) {
  const DataType type = type_of(array);
  std::vector<std::int64_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const bool aligned = reinterpret_cast<std::uintptr_t>(array.data()) % array.itemsize() == 0;
  if (!aligned || dense_tail(array).first < array.ndim()) return Tensor::of(type, std::move(shape), gathered(array));
  return {type, std::move(shape), {static_cast<const std::byte*>(array.data()), array.nbytes()}};
}

nb::object array_of(const Tensor& tensor) {
  auto held = std::make_unique<Tensor>(widened(tensor));
  const nb::capsule owner(held.get(), [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  const Tensor& own = *held.release();
  const std::vector<std::size_t> shape(own.shape().begin(), own.shape().end());
  return nb::ndarray<nb::numpy>(const_cast<std::byte*>(own.bytes().data()), shape.size(), shape.data(), owner, nullptr,
                                dlpack_type(own.type()))
      .cast();
}

}  // namespace hekla::python

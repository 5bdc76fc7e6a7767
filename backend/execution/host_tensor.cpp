#include "backend/execution/host_tensor.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/base/fail.hpp"

namespace hekla {
namespace {

/// Calls `use` with a zero of the C++ type that holds `type`.
template <class Use>
auto with_element(DataType type, const Use& use) {
  switch (type) {
    case DataType::float32: return use(float{});
    case DataType::float64: return use(double{});
    case DataType::float16: return use(Eigen::half{});
    case DataType::bfloat16: return use(Eigen::bfloat16{});
    case DataType::int8: return use(std::int8_t{});
    case DataType::int16: return use(std::int16_t{});
    case DataType::int32: return use(std::int32_t{});
    case DataType::int64: return use(std::int64_t{});
    case DataType::boolean:
    case DataType::uint8: return use(std::uint8_t{});
    case DataType::uint16: return use(std::uint16_t{});
    case DataType::uint32: return use(std::uint32_t{});
    case DataType::uint64: return use(std::uint64_t{});
  }
  fail("{} is not a data type", static_cast<int>(type));
}

template <class To, class From>
To convert_element(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert_element<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    // C++ leaves a float outside the integer's range undefined.
    if (std::isnan(value)) return 0;
    if (std::is_unsigned_v<To> && value >= 0x1p63 && value < 0x1p64) return static_cast<std::uint64_t>(value);
    if (value >= 0x1p63) return static_cast<To>(std::numeric_limits<std::int64_t>::max());
    return static_cast<To>(static_cast<std::int64_t>(std::max<double>(value, -0x1p63)));
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): an int8 is a number here.
  }
}

template <class Array>
Array array_of(const Tensor& tensor) {
  Array array(element_count(tensor.shape()));
  with_element(tensor.type(), [&]<class T>(T /*zero*/) {
    std::ranges::transform(tensor.values<T>(), array.data(), convert_element<typename Array::Scalar, T>);
  });
  return array;
}

template <class Array>
Tensor tensor_of(DataType type, Shape shape, const Array& array) {
  if (type == DataType::boolean) {
    std::vector<std::uint8_t> truths(array.size());
    std::ranges::transform(array, truths.begin(), [](auto value) { return value != 0; });
    return Tensor::of(type, std::move(shape), std::move(truths));
  }
  return with_element(type, [&]<class T>(T /*zero*/) {
    std::vector<T> elements(array.size());
    std::ranges::transform(array, elements.begin(), convert_element<T, typename Array::Scalar>);
    return Tensor::of(type, std::move(shape), std::move(elements));
  });
}

/// Calls `visit` with the row-major position and the offset in memory of each of a view's elements.
template <class Visit>
void for_each_element(const Value& view, const Visit& visit) {
  std::vector<Run> outer = runs_of(view);
  const Run inner = outer.empty() ? Run{} : outer.back();
  if (!outer.empty()) outer.pop_back();
  Shape steps(outer.size());
  std::int64_t offset = view.offset;
  for (std::int64_t position = 0, count = view.count(); position < count; position += inner.size) {
    for (std::int64_t step = 0; step < inner.size; ++step) visit(position + step, offset + step * inner.stride);
    for (std::size_t run = outer.size(); run-- > 0;) {
      offset += outer[run].stride;
      if (++steps[run] < outer[run].size) break;
      offset -= outer[run].size * outer[run].stride;
      steps[run] = 0;
    }
  }
}

}  // namespace

Reals reals_of(const Tensor& tensor) { return array_of<Reals>(tensor); }
Integers integers_of(const Tensor& tensor) { return array_of<Integers>(tensor); }

Tensor make_tensor(DataType type, Shape shape, const Reals& values) {
  return tensor_of(type, std::move(shape), values);
}

Tensor make_tensor(DataType type, Shape shape, const Integers& values) {
  return tensor_of(type, std::move(shape), values);
}

Tensor convert(const Tensor& tensor, DataType type) {
  if (tensor.type() == type) return tensor;
  if (is_float(tensor.type()) || is_float(type)) return make_tensor(type, tensor.shape(), reals_of(tensor));
  return make_tensor(type, tensor.shape(), integers_of(tensor));
}

Tensor saturate_to_half(const Tensor& tensor) {
  if (tensor.type() == DataType::float16) return tensor;
  const Tensor floats = convert(tensor, DataType::float32);
  std::vector<Eigen::half> halves(element_count(tensor.shape()));
  std::ranges::transform(floats.values<float>(), halves.begin(), [](float value) {
    return Eigen::half(std::isinf(value) ? value : std::clamp<float>(value, -half_limit, half_limit));
  });
  return Tensor::of(DataType::float16, tensor.shape(), std::move(halves));
}

Tensor read_view(const Tensor& whole, const Value& view) {
  if (view.count() == 0) return {whole.type(), view.shape, {}};
  if (is_contiguous(view)) {
    const std::size_t size = size_of(whole.type());
    return {whole.type(), view.shape, whole.bytes().subspan(view.offset * size, view.count() * size),
            std::make_shared<const Tensor>(whole)};
  }
  return with_element(whole.type(), [&]<class T>(T /*zero*/) {
    const std::span<const T> source = whole.values<T>();
    std::vector<T> elements(view.count());
    for_each_element(view, [&](std::int64_t position, std::int64_t offset) { elements[position] = source[offset]; });
    return Tensor::of(whole.type(), view.shape, std::move(elements));
  });
}

void write_view(const Tensor& part, const Value& view, std::span<std::byte> whole) {
  with_element(part.type(), [&]<class T>(T /*zero*/) {
    const std::span<const T> source = part.values<T>();
    for_each_element(view, [&](std::int64_t position, std::int64_t offset) {
      std::memcpy(&whole[offset * sizeof(T)], &source[position], sizeof(T));
    });
  });
}

}  // namespace hekla

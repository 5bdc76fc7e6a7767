#include "backend/execution/host_tensor.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/base/compiler.hpp"
#include "backend/base/fail.hpp"
#include "backend/execution/nibbles.hpp"
#include "backend/graph/minifloats.hpp"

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
    default: break;
  }
  fail("{} has no C++ type", name_of(type));
}

template <class To, class From>
To convert_element(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert_element<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (std::is_unsigned_v<To> && value >= 0x1p64) return std::numeric_limits<To>::max();
    if (std::is_unsigned_v<To> && value >= 0x1p63) return static_cast<std::uint64_t>(value);
    return static_cast<To>(truncated(value));
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): an int8 is a number here.
  }
}

/// Integers or codes of four bits as those of eight.
Tensor unpacked(const Tensor& tensor) {
  const bool is_signed = is_signed_integer(tensor.type());
  const std::byte* const bytes = tensor.bytes().data();
  std::vector<std::uint8_t> elements(element_count(tensor.shape()));
  for (std::int64_t index = 0; index < std::ssize(elements); ++index) {
    elements[index] = is_signed ? signed_nibble_at(bytes, index) : nibble_at(bytes, index);
  }
  return Tensor::of(in_whole_bytes(tensor.type()), tensor.shape(), std::move(elements));
}

/// The low four bits of each byte.
Tensor packed(const Tensor& tensor, DataType type) {
  const std::span<const std::uint8_t> elements = tensor.values<std::uint8_t>();
  std::vector<std::byte> bytes(size_of(type, std::ssize(elements)));
  for (std::int64_t index = 0; index < std::ssize(elements); ++index) set_nibble(bytes.data(), index, elements[index]);
  return Tensor::of(type, tensor.shape(), std::move(bytes));
}

/// The same bytes as elements of another type.
Tensor retyped(const Tensor& tensor, DataType type) {
  return {type, tensor.shape(), tensor.bytes(), std::make_shared<const Tensor>(tensor)};
}

template <class Array>
Array array_of(const Tensor& tensor) {
  if (is_minifloat(tensor.type())) return array_of<Array>(retyped(tensor, code_type(tensor.type())));
  if (bits_of(tensor.type()) < 8) return array_of<Array>(unpacked(tensor));
  Array array(element_count(tensor.shape()));
  with_element(tensor.type(), [&]<class T>(T /*zero*/) {
    std::ranges::transform(tensor.values<T>(), array.data(), convert_element<typename Array::Scalar, T>);
  });
  return array;
}

template <class Array>
Tensor tensor_of(DataType type, Shape shape, const Array& array) {
  if (is_minifloat(type)) return retyped(tensor_of(code_type(type), std::move(shape), array), type);
  if (bits_of(type) < 8) return packed(tensor_of(DataType::int8, std::move(shape), array), type);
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

/// A tensor whose bytes `fill` writes.
template <class Fill>
Tensor filled_tensor(DataType type, const Shape& shape, const Fill& fill) {
  const std::size_t size = size_of(type, element_count(shape));
  const std::shared_ptr<void> owner(::operator new(size), [](void* memory) { ::operator delete(memory); });
  const std::span bytes(static_cast<std::byte*>(owner.get()), size);
  fill(bytes);
  return {type, shape, bytes, owner};
}

/// A `Run` in plain numbers, for inner loops.
struct PlainRun {
  std::int64_t size = 1;
  std::int64_t stride = 0;
};

/// Visits two nested runs in square tiles, so that both sides of a transposition stay in the cache.
template <class Visit>
void for_each_in_tiles(PlainRun rows, PlainRun columns, std::int64_t position, std::int64_t offset,
                       const Visit& visit) {
  constexpr std::int64_t tile = 16;
  const std::int64_t width = std::abs(columns.stride) > tile ? tile : columns.size;
  for (std::int64_t top = 0; top < rows.size; top += tile) {
    for (std::int64_t left = 0; left < columns.size; left += width) {
      const std::int64_t right = std::min(left + width, columns.size);
      for (std::int64_t row = top; row < std::min(top + tile, rows.size); ++row) {
        for (std::int64_t column = left; column < right; ++column) {
          visit(position + row * columns.size + column, offset + row * rows.stride + column * columns.stride);
        }
      }
    }
  }
}

/// Calls `visit` with the row-major position and the offset in memory of each of a view's elements, in any order.
template <class Visit>
void for_each_element(const Value& view, const Visit& visit) {
  SmallVector<PlainRun, 3> outer;
  for (const Run& run : runs_of(view)) outer.push_back({run.size, run.stride});
  if (outer.size() < 2) outer.insert(outer.begin(), 2 - outer.size(), PlainRun{});
  const PlainRun rows = outer[outer.size() - 2];
  const PlainRun columns = outer.back();
  outer.resize(outer.size() - 2);
  Shape steps(outer.size());
  std::int64_t offset = view.offset;
  for (std::int64_t position = 0, count = view.count(); position < count; position += rows.size * columns.size) {
    for_each_in_tiles(rows, columns, position, offset, visit);
    for (std::size_t run = outer.size(); run-- > 0;) {
      offset += outer[run].stride;
      if (++steps[run] < outer[run].size) break;
      offset -= outer[run].size * outer[run].stride;
      steps[run] = 0;
    }
  }
}

/// Copies between a view of memory and its elements in row-major order, in either direction.
template <bool IntoView>
void copy_elements(const Value& view, std::size_t bits, const std::byte* from, std::byte* to) {
  const auto copy = [&]<class Word>(Word /*zero*/) {
    for_each_element(view, [from, to](std::int64_t position, std::int64_t offset) {
      std::memcpy(to + (IntoView ? offset : position) * sizeof(Word),
                  from + (IntoView ? position : offset) * sizeof(Word), sizeof(Word));
    });
  };
  const auto copy_nibble = [from, to](std::int64_t position, std::int64_t offset) {
    set_nibble(to, IntoView ? offset : position, nibble_at(from, IntoView ? position : offset));
  };
  switch (bits) {
    case 4: return for_each_element(view, copy_nibble);
    case 8: return copy(std::uint8_t{});
    case 16: return copy(std::uint16_t{});
    case 32: return copy(std::uint32_t{});
    default: return copy(std::uint64_t{});
  }
}

#ifdef HEKLA_F16C
/// Converts whole groups of eight, several times as fast as portable code, and returns how many elements that was.
// NOLINTBEGIN(portability-simd-intrinsics)
HEKLA_F16C std::size_t saturate_with_f16c(std::span<const float> floats, std::byte* halves) {
  const __m256 sign = _mm256_set1_ps(-0.0F);
  const __m256 limit = _mm256_set1_ps(half_limit);
  const __m256 infinity = _mm256_set1_ps(std::numeric_limits<float>::infinity());
  std::size_t done = 0;
  for (; done + 8 <= floats.size(); done += 8) {
    const __m256 x = _mm256_loadu_ps(&floats[done]);
    const __m256 size = _mm256_andnot_ps(sign, x);
    const __m256 past =
        _mm256_and_ps(_mm256_cmp_ps(size, limit, _CMP_GT_OQ), _mm256_cmp_ps(size, infinity, _CMP_LT_OQ));
    const __m256 bound = _mm256_or_ps(_mm256_and_ps(sign, x), limit);
    const __m256 held = _mm256_or_ps(_mm256_and_ps(past, bound), _mm256_andnot_ps(past, x));
    const __m128i eight = _mm256_cvtps_ph(held, _MM_FROUND_TO_NEAREST_INT);
    std::memcpy(halves + done * sizeof(Eigen::half), &eight, sizeof(eight));
  }
  return done;
}
// NOLINTEND(portability-simd-intrinsics)
#endif

}  // namespace

std::int64_t truncated(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  return static_cast<std::int64_t>(std::max(value, -0x1p63));
}

Reals reals_of(const Tensor& tensor) {
  if (!is_minifloat(tensor.type())) return array_of<Reals>(tensor);
  const Minifloat& format = Minifloat::of(tensor.type());
  return integers_of(tensor).unaryExpr([&](std::int64_t code) { return format.value_of(code); });
}

Integers integers_of(const Tensor& tensor) { return array_of<Integers>(tensor); }

Tensor make_tensor(DataType type, Shape shape, const Reals& values) {
  if (!is_minifloat(type)) return tensor_of(type, std::move(shape), values);
  const Minifloat& format = Minifloat::of(type);
  return tensor_of(type, std::move(shape), Integers(values.unaryExpr([&](double x) { return format.code_of(x); })));
}

Tensor make_tensor(DataType type, Shape shape, const Integers& values) {
  return tensor_of(type, std::move(shape), values);
}

Tensor convert(const Tensor& tensor, DataType type) {
  if (tensor.type() == type) return tensor;
  if (is_minifloat(tensor.type()) && is_float(type)) return make_tensor(type, tensor.shape(), reals_of(tensor));
  if (is_minifloat(type) && is_float(tensor.type())) return make_tensor(type, tensor.shape(), reals_of(tensor));
  if (bits_of(tensor.type()) < 8) return convert(unpacked(tensor), type);
  if (type == DataType::float32) {
    return filled_tensor(type, tensor.shape(), [&](std::span<std::byte> bytes) {
      with_element(tensor.type(), [&]<class T>(T /*zero*/) {
        std::ranges::transform(tensor.values<T>(), reinterpret_cast<float*>(bytes.data()), convert_element<float, T>);
      });
    });
  }
  if (is_float(tensor.type()) && !is_float(type) && type != DataType::boolean && bits_of(type) < 64) {
    const double most = type == DataType::uint32 ? 0x1p32 - 1 : 0x1p31 - 1;
    const auto held = [&](double x) { return std::clamp(x, -0x1p31, most); };
    return make_tensor(type, tensor.shape(), Reals(reals_of(tensor).unaryExpr(held)));
  }
  if (is_float(tensor.type()) || is_float(type)) return make_tensor(type, tensor.shape(), reals_of(tensor));
  return make_tensor(type, tensor.shape(), integers_of(tensor));
}

Tensor widened(const Tensor& tensor) {
  const DataType type = tensor.type();
  return convert(tensor, is_minifloat(type) || type == DataType::bfloat16 ? DataType::float32 : in_whole_bytes(type));
}

void saturate_to_half(const Tensor& tensor, std::span<std::byte> halves) {
  if (tensor.type() == DataType::float16) {
    std::ranges::copy(tensor.bytes(), halves.begin());
    return;
  }
  const Tensor converted = convert(tensor, DataType::float32);
  const std::span<const float> floats = converted.values<float>();
  std::size_t done = 0;
#ifdef HEKLA_F16C
  static const bool f16c = has_f16c();
  if (f16c) done = saturate_with_f16c(floats, halves.data());
#endif
  for (; done < floats.size(); ++done) {
    const float value = floats[done];
    const Eigen::half half(std::isinf(value) ? value : std::clamp<float>(value, -half_limit, half_limit));
    std::memcpy(&halves[done * sizeof(half)], &half, sizeof(half));
  }
}

Tensor saturate_to_half(const Tensor& tensor) {
  if (tensor.type() == DataType::float16) return tensor;
  return filled_tensor(DataType::float16, tensor.shape(),
                       [&](std::span<std::byte> halves) { saturate_to_half(tensor, halves); });
}

Tensor read_view(const Tensor& whole, const Value& view) {
  const std::int64_t count = view.count();
  if (count == 0) return {whole.type(), view.shape, {}};
  const std::size_t bits = bits_of(whole.type());
  const std::int64_t offset = view.offset;
  if (is_contiguous(view) && offset * bits % 8 == 0) {
    return {whole.type(), view.shape, whole.bytes().subspan(offset * bits / 8, size_of(whole.type(), count)),
            std::make_shared<const Tensor>(whole)};
  }
  return filled_tensor(whole.type(), view.shape, [&](std::span<std::byte> bytes) {
    if (bits < 8) std::ranges::fill(bytes, std::byte{0});
    copy_elements<false>(view, bits, whole.bytes().data(), bytes.data());
  });
}

void write_view(const Tensor& part, const Value& view, std::span<std::byte> whole) {
  copy_elements<true>(view, bits_of(part.type()), part.bytes().data(), whole.data());
}

}  // namespace hekla

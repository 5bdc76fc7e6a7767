#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hekla/export.h"

namespace hekla {

/// An element type, numbered as in ONNX. A boolean takes one byte. Elements of four bits lie two to a byte, the first
/// in the low half; after an odd number of them, the spare half means nothing.
enum class DataType : std::uint8_t {
  undefined = 0,  ///< No tensor has it: see `TensorInfo`.
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
  float8_e4m3fn = 17,
  float8_e4m3fnuz = 18,
  float8_e5m2 = 19,
  float8_e5m2fnuz = 20,
  uint4 = 21,
  int4 = 22,
  float4_e2m1fn = 23,
  float8_e8m0fnu = 24,
};

/// The bits that one element takes.
HEKLA_API std::size_t bits_of(DataType type);

/// The bytes that one element takes. Throws for a type that is narrower than a byte.
HEKLA_API std::size_t size_of(DataType type);

/// The bytes that `count` elements take.
HEKLA_API std::size_t size_of(DataType type, std::int64_t count);

/// The type's name as NumPy spells it.
HEKLA_API std::string_view name_of(DataType type);

/// A dense, row-major, immutable array in host memory. Copies share their elements.
class Tensor {
 public:
  /// A float32 tensor without elements.
  Tensor() = default;

  /// Refers to `bytes` without copying them. They must stay valid while `owner` lives or, with no owner, while the
  /// tensor and its copies do. Throws unless they are exactly the elements of `shape`.
  HEKLA_API Tensor(DataType type, std::vector<std::int64_t> shape, std::span<const std::byte> bytes,
                   std::shared_ptr<const void> owner = {});

  /// Takes over `values`, whose bytes are the elements.
  template <class T>
  static Tensor of(DataType type, std::vector<std::int64_t> shape, std::vector<T> values) {
    const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    return {type, std::move(shape), std::as_bytes(std::span(*owner)), owner};
  }

  /// A tensor with elements of its own.
  [[nodiscard]] HEKLA_API Tensor clone() const;

  [[nodiscard]] DataType type() const { return type_; }
  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  /// The elements. `T` must be the C++ type that matches `type()`. Those narrower than a byte have none.
  template <class T>
  [[nodiscard]] std::span<const T> values() const {
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

 private:
  DataType type_ = DataType::float32;
  std::vector<std::int64_t> shape_{0};
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

/// The same values in a type that NumPy has: float32 for bfloat16 and the floats of 8 and 4 bits, and a byte for an
/// integer of four bits. Any other tensor comes back as it is.
HEKLA_API Tensor widened(const Tensor& tensor);

/// A model's inputs or outputs, by name.
using Tensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace hekla

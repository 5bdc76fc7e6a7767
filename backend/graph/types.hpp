#pragma once

#include <optional>
#include <span>
#include <string>

#include "backend/base/small_vector.hpp"
#include "hekla/model.hpp"
#include "hekla/tensor.hpp"

namespace hekla {

/// The sizes of axes, and other short lists of integers. It converts from and to the public API's `std::vector`.
using Shape = SmallVector<std::int64_t, 4>;

/// The type with this ONNX number, if Hekla has it.
std::optional<DataType> data_type_of(std::int64_t onnx_number);

/// Of 16 bits or more.
bool is_float(DataType type);
bool is_signed_integer(DataType type);
/// A float of 8 or 4 bits. Programs hold these as their codes: see backend/graph/minifloats.hpp.
bool is_minifloat(DataType type);
/// The unsigned integers that a minifloat's codes are, and otherwise the type itself.
DataType code_type(DataType type);
/// int8 or uint8 for a type that is narrower, and otherwise the type itself.
DataType in_whole_bytes(DataType type);

/// The product of the sizes. Throws for a negative size, and for a product that no machine could hold.
std::int64_t element_count(std::span<const std::int64_t> shape);

/// As in "[1, 3, 224, 224]".
std::string to_string(std::span<const std::int64_t> shape);

/// As in "[batch, 3, ?, ?]".
std::string to_string(std::span<const Dimension> shape);

}  // namespace hekla

#include "backend/graph/types.hpp"

#include <algorithm>
#include <array>

#include "backend/base/fail.hpp"

namespace hekla {
namespace {

struct TypeRow {
  DataType type;
  std::string_view name;
  std::size_t bits;
  char kind;  // As NumPy has it, or 'm' for a minifloat.
};

constexpr auto type_rows = std::to_array<TypeRow>({
    {DataType::float32, "float32", 32, 'f'},
    {DataType::int64, "int64", 64, 'i'},
    {DataType::float16, "float16", 16, 'f'},
    {DataType::boolean, "bool", 8, 'b'},
    {DataType::int32, "int32", 32, 'i'},
    {DataType::uint8, "uint8", 8, 'u'},
    {DataType::int8, "int8", 8, 'i'},
    {DataType::uint16, "uint16", 16, 'u'},
    {DataType::int16, "int16", 16, 'i'},
    {DataType::float64, "float64", 64, 'f'},
    {DataType::uint32, "uint32", 32, 'u'},
    {DataType::uint64, "uint64", 64, 'u'},
    {DataType::bfloat16, "bfloat16", 16, 'f'},
    {DataType::uint4, "uint4", 4, 'u'},
    {DataType::int4, "int4", 4, 'i'},
    {DataType::float8_e4m3fn, "float8_e4m3fn", 8, 'm'},
    {DataType::float8_e4m3fnuz, "float8_e4m3fnuz", 8, 'm'},
    {DataType::float8_e5m2, "float8_e5m2", 8, 'm'},
    {DataType::float8_e5m2fnuz, "float8_e5m2fnuz", 8, 'm'},
    {DataType::float8_e8m0fnu, "float8_e8m0fnu", 8, 'm'},
    {DataType::float4_e2m1fn, "float4_e2m1fn", 4, 'm'},
});

const TypeRow& row_of(DataType type) {
  const auto* const row = std::ranges::find(type_rows, type, &TypeRow::type);
  if (row == type_rows.end()) fail("{} is not a data type", static_cast<int>(type));
  return *row;
}

template <class T, class Spell>
std::string bracketed(std::span<const T> items, Spell spell) {
  std::string text;
  for (const T& item : items) text += (text.empty() ? "" : ", ") + spell(item);
  return "[" + text + "]";
}

}  // namespace

std::size_t size_of(DataType type) {
  const TypeRow& row = row_of(type);
  if (row.bits < 8) fail("{}, which is narrower than a byte, is not supported here", row.name);
  return row.bits / 8;
}

std::size_t size_of(DataType type, std::int64_t count) {
  return (static_cast<std::size_t>(count) * bits_of(type) + 7) / 8;
}
std::size_t bits_of(DataType type) { return row_of(type).bits; }
std::string_view name_of(DataType type) { return type == DataType::undefined ? "undefined" : row_of(type).name; }
bool is_float(DataType type) { return row_of(type).kind == 'f'; }
bool is_signed_integer(DataType type) { return row_of(type).kind == 'i'; }
bool is_minifloat(DataType type) { return row_of(type).kind == 'm'; }

DataType code_type(DataType type) {
  if (!is_minifloat(type)) return type;
  return bits_of(type) == 8 ? DataType::uint8 : DataType::uint4;
}

DataType in_whole_bytes(DataType type) {
  if (bits_of(type) >= 8) return type;
  return is_signed_integer(type) ? DataType::int8 : DataType::uint8;
}

std::optional<DataType> data_type_of(std::int64_t onnx_number) {
  for (const TypeRow& row : type_rows) {
    if (static_cast<std::int64_t>(row.type) == onnx_number) return row.type;
  }
  return std::nullopt;
}

std::int64_t element_count(std::span<const std::int64_t> shape) {
  // Empty axes are passed over, so that no stride of an accepted shape can overflow either.
  constexpr double most = 0x1p48;
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) fail("the shape {} has a negative size", to_string(shape));
    // In doubles, since this is called too often for a division.
    if (static_cast<double>(size) * static_cast<double>(count) > most) {
      fail("the shape {} has too many elements", to_string(shape));
    }
    empty = empty || size == 0;
    count *= std::max<std::int64_t>(size, 1);
  }
  return empty ? 0 : count;
}

std::string to_string(std::span<const std::int64_t> shape) {
  return bracketed(shape, [](std::int64_t size) { return std::to_string(size); });
}

std::string to_string(std::span<const Dimension> shape) {
  return bracketed(shape, [](const Dimension& axis) {
    if (axis.size >= 0) return std::to_string(axis.size);
    return axis.name.empty() ? "?" : axis.name;
  });
}

Tensor::Tensor(DataType type, std::vector<std::int64_t> shape, std::span<const std::byte> bytes,
               std::shared_ptr<const void> owner)
    : type_(type), shape_(std::move(shape)), bytes_(bytes), owner_(std::move(owner)) {
  const std::size_t needed = size_of(type, element_count(shape_));
  if (bytes.size() != needed) {
    fail("a {} tensor of shape {} takes {} bytes, not {}", name_of(type), to_string(shape_), needed, bytes.size());
  }
}

Tensor Tensor::clone() const { return of(type_, shape_, std::vector(bytes_.begin(), bytes_.end())); }

}  // namespace hekla

#include "converter/tensor_reader.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/types.hpp"

namespace hekla {
namespace {

/// What an ONNX file could have held as dense tensors.
constexpr std::size_t max_densified_bytes = std::size_t{1} << 31;

template <class T>
MappedFile owning(std::vector<T> values) {
  const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
  return {.bytes = std::as_bytes(std::span(*owner)), .owner = owner};
}

template <class Narrow, class Field>
MappedFile narrowed(const Field& field) {
  std::vector<Narrow> values(static_cast<std::size_t>(field.size()));
  std::ranges::transform(field, values.begin(), [](auto value) { return static_cast<Narrow>(value); });
  return owning(std::move(values));
}

template <class Field>
std::span<const std::byte> bytes_of(const Field& field) {
  if (field.empty()) return {};
  return std::as_bytes(std::span(field.data(), static_cast<std::size_t>(field.size())));
}

std::uint64_t read_number(const onnx::StringStringEntryProto& entry) {
  const std::string_view text = entry.value();
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) {
    fail("its external data has the {} \"{}\", which is not a number of bytes", entry.key(), text);
  }
  return number;
}

/// Where an element lies in a dense tensor of `shape`, given one index for each axis.
std::size_t flat_position(std::span<const std::int64_t> index, std::span<const std::int64_t> shape) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) {
      fail("the sparse index {} lies outside {}", to_string(index), to_string(shape));
    }
    position = position * shape[axis] + index[axis];
  }
  return static_cast<std::size_t>(position);
}

Tensor densify(const Tensor& values, const Tensor& indices, const Shape& shape) {
  const std::int64_t count = element_count(values.shape());
  const bool flat = indices.shape() == Shape{count};
  if (indices.type() != DataType::int64 || (!flat && indices.shape() != Shape{count, std::ssize(shape)})) {
    fail("{} indices of shape {} cannot place {} sparse values in {}", name_of(indices.type()),
         to_string(indices.shape()), count, to_string(shape));
  }
  const Shape indexed = flat ? Shape{element_count(shape)} : shape;
  const std::size_t size = size_of(values.type());
  std::vector<std::byte> dense(static_cast<std::size_t>(element_count(shape)) * size);
  for (std::size_t item = 0; std::cmp_less(item, count); ++item) {
    const auto index = indices.values<std::int64_t>().subspan(item * indexed.size(), indexed.size());
    std::ranges::copy(values.bytes().subspan(item * size, size), &dense[flat_position(index, indexed) * size]);
  }
  return Tensor::of(values.type(), shape, std::move(dense));
}

}  // namespace

DataType read_data_type(std::int32_t number) {
  if (const std::optional<DataType> type = data_type_of(number)) return *type;
  if (!onnx::TensorProto::DataType_IsValid(number)) fail("Hekla lacks the element type numbered {}", number);
  throw Lacking(formatted("Hekla lacks the element type {}", onnx::TensorProto::DataType_Name(number)));
}

Tensor TensorReader::read(const onnx::TensorProto& stored) {
  if (const auto known = tensors_.find(&stored); known != tensors_.end()) return known->second;
  if (stored.has_segment()) fail("Hekla does not read tensors that are stored in segments");
  const DataType type = read_data_type(stored.data_type());
  Shape shape(stored.dims().begin(), stored.dims().end());
  MappedFile data = read_bytes(stored, type, size_of(type, element_count(shape)));
  // Exporters pack external tensors end to end, whatever their types.
  if (reinterpret_cast<std::uintptr_t>(data.bytes.data()) % size_of(type, 1) != 0) {
    data = owning(std::vector(data.bytes.begin(), data.bytes.end()));
  }
  return tensors_[&stored] = Tensor(type, std::move(shape), data.bytes, data.owner);
}

Tensor TensorReader::read(const onnx::SparseTensorProto& stored) {
  if (const auto known = tensors_.find(&stored); known != tensors_.end()) return known->second;
  const Tensor values = read(stored.values());
  const Shape shape(stored.dims().begin(), stored.dims().end());
  densified_bytes_ += size_of(values.type(), element_count(shape));
  if (densified_bytes_ > max_densified_bytes) {
    fail("with the shape {}, the model's sparse tensors take more than 2 GiB once they are dense", to_string(shape));
  }
  const Tensor indices = stored.has_indices() ? read(stored.indices()) : Tensor(DataType::int64, {0}, {});
  return tensors_[&stored] = densify(values, indices, shape);
}

MappedFile TensorReader::read_bytes(const onnx::TensorProto& stored, DataType type, std::size_t size) {
  if (stored.data_location() == onnx::TensorProto::EXTERNAL) return read_external(stored, size);
  if (!stored.raw_data().empty()) return {bytes_of(stored.raw_data()), owner_};
  switch (type) {
    case DataType::float32: return {bytes_of(stored.float_data()), owner_};
    case DataType::float64: return {bytes_of(stored.double_data()), owner_};
    case DataType::int32: return {bytes_of(stored.int32_data()), owner_};
    case DataType::int64: return {bytes_of(stored.int64_data()), owner_};
    case DataType::uint64: return {bytes_of(stored.uint64_data()), owner_};
    case DataType::uint32: return narrowed<std::uint32_t>(stored.uint64_data());
    // Each smaller element, even a 16-bit float, has its bits in the low end of an int32. Those of four bits come in
    // pairs.
    default:
      return bits_of(type) == 16 ? narrowed<std::uint16_t>(stored.int32_data())
                                 : narrowed<std::uint8_t>(stored.int32_data());
  }
}

MappedFile TensorReader::read_external(const onnx::TensorProto& stored, std::size_t size) {
  std::string location;
  std::uint64_t offset = 0;
  for (const onnx::StringStringEntryProto& entry : stored.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = read_number(entry);
    // ONNX Runtime takes a length of 0 for none, and some exporters rely on that.
    if (entry.key() == "length" && read_number(entry) != size && read_number(entry) != 0) {
      fail("its external data has a length of {} bytes, but its shape takes {}", entry.value(), size);
    }
  }
  return external_.read(location, offset, size);
}

}  // namespace hekla

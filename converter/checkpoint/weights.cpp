#include "converter/checkpoint/weights.hpp"

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/block_formats.hpp"
#include "backend/graph/file_format.hpp"
#include "backend/graph/graph_limits.hpp"
#include "backend/graph/types.hpp"

namespace hekla::checkpoint {
namespace {

std::optional<DataType> stored_type(std::string_view format) {
  if (format == "F32") return DataType::float32;
  if (format == "F16") return DataType::float16;
  if (format == "BF16") return DataType::bfloat16;
  return find_block_format(format) == nullptr ? std::nullopt : std::optional(DataType::uint8);
}

Tensor stored_tensor(const Weight& weight, DataType type, const MappedFile& data, std::uint64_t offset) {
  check_value_limits(weight.shape);
  std::vector<std::int64_t> shape = weight.shape;
  if (const BlockFormat* const blocks = find_block_format(weight.format)) {
    if (shape.empty() || element_count(shape) == 0 || shape.back() % blocks->size != 0)
      fail("the shape {} is not rows of whole {} blocks", to_string(shape), weight.format);
    shape.back() = shape.back() / blocks->size * blocks->bytes;
  }
  const std::size_t size = size_of(type, element_count(shape));
  if (offset > data.bytes.size() || size > data.bytes.size() - offset) {
    fail("the file is cut short: it has {} bytes of data, but the tensor takes {} from offset {}", data.bytes.size(),
         size, offset);
  }
  const Tensor mapped(type, shape, data.bytes.subspan(offset, size), data.owner);
  return reinterpret_cast<std::uintptr_t>(mapped.bytes().data()) % size_of(type) == 0 ? mapped : mapped.clone();
}

}  // namespace

Weight Weight::rows(std::int64_t first, std::int64_t count) const {
  Weight part{formatted("{}[{}:{}]", name, first, first + count),
              format,
              {count, shape.empty() ? 0 : shape.back()},
              std::nullopt};
  if (stored) {
    const std::size_t row = stored->bytes().size() / shape[0];
    part.stored = Tensor(stored->type(), {count, stored->shape()[1]}, stored->bytes().subspan(first * row, count * row),
                         std::make_shared<const Tensor>(*stored));
  }
  return part;
}

const MappedFile& Weights::open(const std::filesystem::path& path) {
  const MappedFile& file = files_.emplace_back(std::make_shared<const WatchedFile>(path))->contents();
  refuse_placeholder(file.bytes);
  return file;
}

std::optional<std::uint64_t> Weights::add(Weight weight, const MappedFile& data, std::uint64_t offset) {
  const std::string name = weight.name;
  const std::string subject = formatted("tensor \"{}\"", name);
  std::optional<std::uint64_t> bytes;
  if (const std::optional<DataType> type = stored_type(weight.format)) {
    weight.stored = in_context(subject, [&] { return stored_tensor(weight, *type, data, offset); });
    bytes = weight.stored->bytes().size();
  } else {
    refusals_.add(formatted("Hekla lacks the format {}", weight.format), subject);
  }
  if (!weights_.emplace(name, std::move(weight)).second) fail("{} is there twice", subject);
  return bytes;
}

const Weight* Weights::find(const std::string& name) const {
  const auto found = weights_.find(name);
  return found == weights_.end() ? nullptr : &found->second;
}

const Weight& Weights::take(const std::string& name, const std::vector<std::int64_t>& shape) {
  const Weight* const weight = find(name);
  if (weight == nullptr) fail("tensor \"{}\" is missing", name);
  // A refused format may pack its elements, and so has a shape of its own.
  if (weight->stored && weight->shape != shape) {
    fail("tensor \"{}\" has the shape {}, but the model's sizes give {}", name, to_string(weight->shape),
         to_string(shape));
  }
  taken_.insert(name);
  return *weight;
}

void Weights::refuse_untaken() {
  for (const auto& [name, weight] : weights_) {
    if (!taken_.contains(name)) refusals_.add("the architecture has no use for it", formatted("tensor \"{}\"", name));
  }
}

}  // namespace hekla::checkpoint

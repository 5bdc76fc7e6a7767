#include "converter/checkpoint/gguf.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/base/arithmetic.hpp"
#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/graph_limits.hpp"

namespace hekla::checkpoint {
namespace {

constexpr std::uint64_t most_tensors = 1 << 16;
/// Of all the metadata, with the elements of arrays. A large vocabulary takes about a million.
constexpr std::uint64_t most_values = 1 << 22;
constexpr std::uint64_t most_string_bytes = 1 << 26;
constexpr int most_array_nesting = 8;

/// By their numbers in a file.
constexpr std::array<std::string_view, 40> tensor_formats{
    "F32",    "F16",      "Q4_0",     "Q4_1",     "Q4_2",  "Q4_3",  "Q5_0",       "Q5_1",       "Q8_0",       "Q8_1",
    "Q2_K",   "Q3_K",     "Q4_K",     "Q5_K",     "Q6_K",  "Q8_K",  "IQ2_XXS",    "IQ2_XS",     "IQ3_XXS",    "IQ1_S",
    "IQ4_NL", "IQ3_S",    "IQ2_S",    "IQ4_XS",   "I8",    "I16",   "I32",        "I64",        "F64",        "IQ1_M",
    "BF16",   "Q4_0_4_4", "Q4_0_4_8", "Q4_0_8_8", "TQ1_0", "TQ2_0", "IQ4_NL_4_4", "IQ4_NL_4_8", "IQ4_NL_8_8", "MXFP4"};

class GgufHeader {
 public:
  explicit GgufHeader(std::span<const std::byte> file) : file_(file) {}

  [[nodiscard]] std::uint64_t position() const { return position_; }

  template <class T>
  T number() {
    T value{};
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }

  std::string string() {
    const auto size = number<std::uint64_t>();
    if (size > most_string_bytes) fail("its header promises a string of {} bytes", size);
    return {reinterpret_cast<const char*>(bytes(size).data()), size};
  }

  /// Counts what is about to be read, before any memory is spent on it.
  std::uint64_t value_count() {
    const auto count = number<std::uint64_t>();
    if (count > most_values - values_) fail("its header promises over {} values", most_values);
    values_ += count;
    return count;
  }

  Json value(std::uint32_t type, int nesting = 0) {
    switch (type) {
      case 0: return number<std::uint8_t>();
      case 1: return number<std::int8_t>();
      case 2: return number<std::uint16_t>();
      case 3: return number<std::int16_t>();
      case 4: return number<std::uint32_t>();
      case 5: return number<std::int32_t>();
      case 6: return number<float>();
      case 7: return number<std::uint8_t>() != 0;
      case 8: return string();
      case 9: return array(nesting);
      case 10: return number<std::uint64_t>();
      case 11: return number<std::int64_t>();
      case 12: return number<double>();
      default: fail("its header has a value of the unknown type {}", type);
    }
  }

  /// With its offset in the data.
  std::pair<Weight, std::uint64_t> tensor() {
    Weight weight{.name = string()};
    const auto rank = number<std::uint32_t>();
    check_rank(rank);
    // The file has the innermost axis first.
    for (std::uint32_t axis = 0; axis < rank; ++axis) weight.shape.insert(weight.shape.begin(), number<std::int64_t>());
    const auto format = number<std::uint32_t>();
    weight.format = format < tensor_formats.size() ? std::string(tensor_formats.at(format)) : std::to_string(format);
    return {std::move(weight), number<std::uint64_t>()};
  }

 private:
  std::span<const std::byte> bytes(std::uint64_t count) {
    if (count > file_.size() - position_) fail("the file is cut short within its header");
    return file_.subspan(std::exchange(position_, position_ + count), count);
  }

  Json array(int nesting) {
    if (nesting == most_array_nesting) fail("its header has arrays nested more than {} deep", most_array_nesting);
    const auto type = number<std::uint32_t>();
    Json values = Json::array();
    for (std::uint64_t left = value_count(); left > 0; --left) values.push_back(value(type, nesting + 1));
    return values;
  }

  std::span<const std::byte> file_;
  std::uint64_t position_ = 0;
  std::uint64_t values_ = 0;
};

std::string part_suffix(std::int64_t index, std::int64_t count) {
  return formatted("-{:05}-of-{:05}.gguf", index + 1, count);
}

}  // namespace

bool has_gguf_magic(std::span<const std::byte> file) {
  return file.size() >= 4 && std::memcmp(file.data(), "GGUF", 4) == 0;
}

Json read_gguf(const MappedFile& file, Weights& weights) {
  if (!has_gguf_magic(file.bytes)) fail("the file is damaged or is not GGUF");
  GgufHeader header(file.bytes);
  header.number<std::uint32_t>();
  if (const auto version = header.number<std::uint32_t>(); version != 2 && version != 3) {
    throw Error(formatted("the file has GGUF version {}; Hekla reads 2 and 3, little-endian", version),
                Cause::unsupported);
  }
  const auto tensor_count = header.number<std::uint64_t>();
  if (tensor_count > most_tensors)
    fail("its header promises {} tensors, and the limit is {}", tensor_count, most_tensors);

  Json metadata = Json::object();
  for (std::uint64_t left = header.value_count(); left > 0; --left) {
    const std::string key = header.string();
    if (metadata.contains(key)) fail("the setting \"{}\" is there twice", key);
    metadata[key] = header.value(header.number<std::uint32_t>());
  }
  std::vector<std::pair<Weight, std::uint64_t>> tensors;
  while (tensors.size() < tensor_count) tensors.push_back(header.tensor());

  const auto alignment = static_cast<std::uint64_t>(Settings(metadata).size("general.alignment", 32));
  const std::uint64_t start = std::min<std::uint64_t>(round_up(header.position(), alignment), file.bytes.size());
  const MappedFile data{file.bytes.subspan(start), file.owner};
  for (auto& [weight, offset] : tensors) weights.add(std::move(weight), data, offset);
  return metadata;
}

Json read_gguf_parts(const std::filesystem::path& path, Weights& weights) {
  Json metadata = read_gguf(weights.open(path), weights);
  const std::int64_t count = Settings(metadata).count("split.count");
  const std::int64_t given = Settings(metadata).count("split.no");
  if (count <= 1) return metadata;

  std::string stem = utf8(path.filename());
  const std::string suffix = part_suffix(given, count);
  if (!stem.ends_with(suffix)) fail("it is one of {} parts, so its name must end in {}", count, suffix);
  stem.resize(stem.size() - suffix.size());
  for (std::int64_t index = 0; index < count; ++index) {
    if (index == given) continue;
    const std::string name = stem + part_suffix(index, count);
    in_context(formatted("its part \"{}\"", name), [&] {
      Json own = read_gguf(weights.open(path.parent_path() / path_from_utf8(name)), weights);
      if (Settings(own).count("split.no") != index || Settings(own).count("split.count") != count)
        fail("it says that it is another part");
      if (index == 0) metadata = std::move(own);
    });
  }
  return metadata;
}

}  // namespace hekla::checkpoint

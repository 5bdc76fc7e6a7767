#include "tools/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <utility>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/file_format.hpp"
#include "backend/graph/types.hpp"

namespace hekla::tools {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t version_bytes = 2;
constexpr std::size_t numpy_max_rank = 64;

struct TypeCode {
  std::string_view code;
  DataType type;
};

constexpr auto type_codes = std::to_array<TypeCode>({
    {"f2", DataType::float16},
    {"f4", DataType::float32},
    {"f8", DataType::float64},
    {"i1", DataType::int8},
    {"i2", DataType::int16},
    {"i4", DataType::int32},
    {"i8", DataType::int64},
    {"u1", DataType::uint8},
    {"u2", DataType::uint16},
    {"u4", DataType::uint32},
    {"u8", DataType::uint64},
    {"b1", DataType::boolean},
});

struct Header {
  DataType type = DataType::float32;
  bool big_endian = false;
  bool column_major = false;
  Shape shape;
};

/// Reads the Python literal `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    std::vector<std::string_view> missing{"descr", "fortran_order", "shape"};
    expect(take("{"));
    while (!take("}")) {
      const std::string_view key = quoted();
      expect(std::erase(missing, key) == 1 && take(":"));
      if (key == "descr") {
        parse_type(header);
      } else if (key == "shape") {
        header.shape = shape();
      } else {
        header.column_major = take("True");
        expect(header.column_major || take("False"));
      }
      take(",");
    }
    expect(missing.empty());
    return header;
  }

 private:
  static void expect(bool holds) {
    if (!holds) fail("the array's header is damaged");
  }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string_view quoted() {
    const bool single = take("'");
    expect(single || take("\""));
    const std::size_t end = rest_.find(single ? '\'' : '"');
    expect(end != std::string_view::npos);
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void parse_type(Header& header) {
    if (take("[")) fail("the array holds records, not numbers");
    const std::string_view description = quoted();
    const std::string_view code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* const known = std::ranges::find(type_codes, code, &TypeCode::code);
    if (known == type_codes.end()) {
      fail("the array has the type '{}', but Hekla reads only floats, integers and booleans", description);
    }
    header.type = known->type;
    header.big_endian = description.starts_with('>');
  }

  Shape shape() {
    Shape sizes;
    expect(take("("));
    while (!take(")")) {
      sizes.push_back(0);
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), sizes.back());
      expect(error == std::errc{} && sizes.size() <= numpy_max_rank);
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      take("L");  // Python 2 marked its long integers.
      expect(take(",") || rest_.starts_with(')'));
    }
    return sizes;
  }

  std::string_view rest_;
};

/// Takes the header off the front of `bytes`.
Header take_header(std::span<const std::byte>& bytes) {
  const auto take = [&](std::size_t count) {
    if (count > bytes.size()) fail("the file is cut short within its header");
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), count);
    bytes = bytes.subspan(count);
    return text;
  };
  refuse_placeholder(bytes);
  if (!magic.starts_with(take(std::min(magic.size(), bytes.size())))) fail("the file is not a NumPy array (.npy)");
  const int version = static_cast<unsigned char>(take(version_bytes)[0]);
  if (version < 1 || version > 3) fail("the file has .npy version {}, but Hekla reads versions 1 to 3", version);
  const std::string_view length_field = take(version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  return HeaderParser(take(length)).parse();
}

std::vector<std::byte> to_row_major(std::span<const std::byte> bytes, const Shape& shape, std::size_t element_size) {
  std::vector<std::size_t> strides(shape.size(), element_size);
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * static_cast<std::size_t>(shape[axis]);
  }
  std::vector<std::byte> result(bytes.size());
  Shape index(shape.size());
  for (std::size_t from = 0, to = 0; from < bytes.size(); from += element_size) {
    std::memcpy(&result[to], &bytes[from], element_size);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      to += strides[axis];
      if (++index[axis] < shape[axis]) break;
      to -= strides[axis] * static_cast<std::size_t>(std::exchange(index[axis], 0));
    }
  }
  return result;
}

}  // namespace

Tensor parse_npy(const MappedFile& file) {
  std::span<const std::byte> bytes = file.bytes;
  const auto [type, big_endian, column_major, shape] = take_header(bytes);
  const std::size_t element_size = size_of(type);
  const std::size_t size = static_cast<std::size_t>(element_count(shape)) * element_size;
  if (size > bytes.size()) {
    fail("the file is cut short: its header promises {} {}, which takes {} bytes, but {} follow", name_of(type),
         to_string(shape), size, bytes.size());
  }
  bytes = bytes.first(size);
  const bool aligned = reinterpret_cast<std::uintptr_t>(bytes.data()) % element_size == 0;
  if (aligned && !big_endian && !column_major) return {type, shape, bytes, file.owner};

  std::vector elements =
      column_major ? to_row_major(bytes, shape, element_size) : std::vector(bytes.begin(), bytes.end());
  for (std::size_t start = 0; big_endian && start < size; start += element_size) {
    std::ranges::reverse(std::span(elements).subspan(start, element_size));
  }
  return Tensor::of(type, shape, std::move(elements));
}

Tensor read_npy(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  return in_context(formatted("cannot read \"{}\"", utf8(path)), [&] { return parse_npy(file); });
}

NpyFile encode_npy(const Tensor& tensor) {
  const Tensor elements = widened(tensor);
  if (elements.shape().size() > numpy_max_rank) fail("NumPy cannot hold the shape {}", to_string(elements.shape()));
  std::string sizes;
  for (const std::int64_t size : elements.shape()) sizes += formatted("{}, ", size);
  std::string text = formatted("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                               size_of(elements.type()) == 1 ? '|' : '<',
                               std::ranges::find(type_codes, elements.type(), &TypeCode::type)->code, sizes);

  constexpr std::size_t alignment = 64;
  constexpr std::size_t before_text = magic.size() + version_bytes + sizeof(std::uint16_t);
  text.append(alignment - 1 - (before_text + text.size()) % alignment, ' ').push_back('\n');
  const std::string version_and_length{1, 0, static_cast<char>(text.size() % 256),
                                       static_cast<char>(text.size() / 256)};
  return {.header = std::string(magic) + version_and_length + text, .elements = elements};
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const NpyFile npy = encode_npy(tensor);
  PendingFile file(path);
  file.write(std::as_bytes(std::span(npy.header)));
  file.write(npy.elements.bytes());
  file.commit();
}

}  // namespace hekla::tools

#include "tools/npz.hpp"

#include <zip.h>

#include <array>
#include <deque>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/file_format.hpp"
#include "tools/npy.hpp"

namespace hekla::tools {
namespace {

constexpr std::string_view suffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

std::string explain(int code) {
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  std::string message = zip_error_strerror(&error);
  zip_error_fini(&error);
  return message;
}

/// Grows with what really arrives, because the size that the archive states may be anything.
MappedFile read_entry(zip_t* archive, zip_uint64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(archive, index, 0), zip_fclose);
  if (!entry) fail("{}", zip_strerror(archive));
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  std::array<std::byte, 65536> chunk{};
  while (const zip_int64_t count = zip_fread(entry.get(), chunk.data(), chunk.size())) {
    if (count < 0) fail("the archive is damaged ({})", zip_file_strerror(entry.get()));
    bytes->insert(bytes->end(), chunk.begin(), chunk.begin() + count);
  }
  return {.bytes = *bytes, .owner = bytes};
}

Tensors read_entries(zip_t* archive, std::optional<std::string_view> only) {
  Tensors tensors;
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(archive, 0));
  for (zip_uint64_t index = 0; index < count; ++index) {
    const char* const entry_name = zip_get_name(archive, index, 0);
    if (entry_name == nullptr) fail("{}", zip_strerror(archive));
    std::string_view name = entry_name;
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
    if (only && count > 1 && name != *only) continue;
    in_context(formatted("array \"{}\"", name), [&] {
      if (!tensors.emplace(name, parse_npy(read_entry(archive, index))).second) fail("the archive holds it twice");
    });
  }
  if (only && tensors.empty()) fail("it has {} arrays, and none of that name", count);
  return tensors;
}

zip_buffer_fragment_t fragment(std::span<const std::byte> bytes) {
  // libzip only reads a source that it does not own.
  return {.data = reinterpret_cast<zip_uint8_t*>(const_cast<std::byte*>(bytes.data())), .length = bytes.size()};
}

void add_entry(zip_t* archive, const std::string& name, const NpyFile& file) {
  if (name.find('\0') != std::string::npos) fail("an archive cannot hold a name with a NUL character");
  const std::array parts{fragment(std::as_bytes(std::span(file.header))), fragment(file.elements.bytes())};
  zip_source_t* const source = zip_source_buffer_fragment(archive, parts.data(), parts.size(), 0);
  if (source == nullptr) fail("{}", zip_strerror(archive));
  const zip_int64_t index = zip_file_add(archive, (name + std::string(suffix)).c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) zip_source_free(source);
  if (index < 0 || zip_set_file_compression(archive, static_cast<zip_uint64_t>(index), ZIP_CM_STORE, 0) != 0) {
    fail("{}", zip_strerror(archive));
  }
}

}  // namespace

Tensors read_npz(const std::filesystem::path& path, std::optional<std::string_view> only) {
  const MappedFile file = map_file(path);
  return in_context(formatted("cannot read \"{}\"", utf8(path)), [&] {
    refuse_placeholder(file.bytes);
    int code = 0;
    const Archive archive(zip_open(utf8(path).c_str(), ZIP_RDONLY, &code), zip_discard);
    if (!archive) fail("the file is cut short, damaged or not an .npz archive ({})", explain(code));
    return read_entries(archive.get(), only);
  });
}

void write_npz(const std::filesystem::path& path, const Tensors& tensors) {
  in_context(formatted("cannot write \"{}\"", utf8(path)), [&] {
    // libzip reads its sources only when the archive is closed, so they must stay where they are until then.
    std::deque<NpyFile> files;
    int code = 0;
    Archive archive(zip_open(utf8(path).c_str(), ZIP_CREATE | ZIP_TRUNCATE, &code), zip_discard);
    if (!archive) fail("{}", explain(code));
    for (const auto& [name, tensor] : tensors) add_entry(archive.get(), name, files.emplace_back(encode_npy(tensor)));
    zip_t* const closing = archive.release();
    if (zip_close(closing) == 0) return;
    archive.reset(closing);
    fail("{}", zip_strerror(closing));
  });
}

}  // namespace hekla::tools

#include "backend/graph/file_format.hpp"

#include <cstring>
#include <string_view>

#include "backend/base/fail.hpp"

namespace hekla {

bool has_file_magic(std::span<const std::byte> file) {
  return file.size() >= file_magic.size() && std::memcmp(file.data(), file_magic.data(), file_magic.size()) == 0;
}

void refuse_placeholder(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  if (text.empty()) fail("the file is empty");
  if (text.starts_with("version https://git-lfs")) {
    fail("the file is a Git LFS pointer; fetch its contents with `git lfs pull`");
  }
  if (text.starts_with("<!DOCTYPE") || text.starts_with("<!doctype") || text.starts_with("<html")) {
    fail("the file is a web page; download the raw file instead");
  }
}

}  // namespace hekla

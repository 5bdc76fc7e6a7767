#include "backend/base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <boost/align/aligned_allocator.hpp>
#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>
#include <utility>
#include <vector>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

[[noreturn]] void fail_on(std::string_view action, const std::filesystem::path& path, int code = errno) {
  fail("cannot {} \"{}\": {}", action, path.string(), std::generic_category().message(code));
}

}  // namespace

std::size_t size_of_file(const std::filesystem::path& path) {
  std::error_code error;
  const std::size_t size = std::filesystem::file_size(path, error);
  if (error) fail_on("read", path, error.value());
  return size;
}

MappedFile map_file(const std::filesystem::path& path) {
  namespace mapping = boost::interprocess;
  if (size_of_file(path) == 0) return {};
  try {
    const auto region = std::make_shared<const mapping::mapped_region>(
        mapping::file_mapping(path.c_str(), mapping::read_only), mapping::read_only);
    return {.bytes = {static_cast<const std::byte*>(region->get_address()), region->get_size()}, .owner = region};
  } catch (const mapping::interprocess_exception& error) {
    fail_on("read", path, error.get_native_error());
  }
}

MappedFile copy_of_file(const std::filesystem::path& path) {
  constexpr std::size_t page = 4096;
  using AlignedBytes = std::vector<std::byte, boost::alignment::aligned_allocator<std::byte, page>>;
  const auto bytes = std::make_shared<AlignedBytes>(size_of_file(path));
  std::ifstream file(path, std::ios::binary);
  if (!file) fail_on("read", path);
  file.read(reinterpret_cast<char*>(bytes->data()), std::ssize(*bytes));
  return {.bytes = std::span(*bytes).first(file.gcount()), .owner = bytes};
}

PendingFile::PendingFile(std::filesystem::path path)
    : path_(std::move(path)),
      temporary_(path_.parent_path() / formatted(".hekla-{:08x}.part", std::random_device{}())),
      descriptor_(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail_on("write", path_);
}

PendingFile::~PendingFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_on("write", path_);
    if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
}

void PendingFile::commit() {
  if (close(std::exchange(descriptor_, -1)) != 0) fail_on("write", path_);
  if (rename(temporary_.c_str(), path_.c_str()) != 0) fail_on("write", path_);
  temporary_.clear();
}

}  // namespace hekla

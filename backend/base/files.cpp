#include "backend/base/files.hpp"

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
#include "backend/base/system.hpp"

namespace hekla {
namespace {

[[noreturn]] void fail_on(std::string_view action, const std::filesystem::path& path,
                          std::error_code error = {errno, std::generic_category()}) {
  fail("cannot {} \"{}\": {}", action, utf8(path), error.message());
}

}  // namespace

std::string utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

std::filesystem::path path_from_utf8(std::string_view text) { return std::u8string(text.begin(), text.end()); }

std::size_t size_of_file(const std::filesystem::path& path) {
  std::error_code error;
  const std::size_t size = std::filesystem::file_size(path, error);
  if (error) fail_on("read", path, error);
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
    fail_on("read", path, {static_cast<int>(error.get_native_error()), std::system_category()});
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
      file_(os::create_file(temporary_)) {
  if (file_ == nullptr) fail_on("write", path_);
}

PendingFile::~PendingFile() {
  if (file_ != nullptr) static_cast<void>(std::fclose(file_));
  std::error_code ignored;
  if (!temporary_.empty()) std::filesystem::remove(temporary_, ignored);
}

void PendingFile::write(std::span<const std::byte> bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, file_) != 1) fail_on("write", path_);
}

void PendingFile::commit() {
  if (std::fclose(std::exchange(file_, nullptr)) != 0) fail_on("write", path_);
  std::error_code error;
  std::filesystem::rename(temporary_, path_, error);
  if (error) fail_on("write", path_, error);
  temporary_.clear();
}

}  // namespace hekla

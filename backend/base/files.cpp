#include "backend/base/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

[[noreturn]] void fail_on(std::string_view action, const std::filesystem::path& path, int code = errno) {
  fail("cannot {} \"{}\": {}", action, path.string(), std::generic_category().message(code));
}

}  // namespace

MappedFile map_file(const std::filesystem::path& path) {
  std::error_code error;
  const std::size_t size = std::filesystem::file_size(path, error);
  if (error) fail_on("read", path, error.value());
  if (size == 0) return {};
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_on("read", path);
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int code = errno;
  close(descriptor);
  if (start == MAP_FAILED) fail_on("read", path, code);
  return {.bytes = {static_cast<const std::byte*>(start), size},
          .owner = std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); })};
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

// The same bytes as .npy, .npz and .pb. What is read must be readable to its end, and must survive being written.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "backend/base/digest.hpp"
#include "converter/tensor_file.hpp"
#include "test/fuzz/trial.hpp"
#include "tools/npy.hpp"
#include "tools/npz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hekla;
  static const int file = memfd_create("input", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  if (ftruncate(file, 0) != 0 || std::cmp_not_equal(pwrite(file, data, size, 0), size)) std::abort();

  const auto use = [](const Tensor& tensor) { digest_of(tools::encode_npy(tensor).elements.bytes()); };
  fuzz::trial(data, size, [&](std::span<const std::byte> bytes) { use(tools::parse_npy({.bytes = bytes})); });
  fuzz::trial(data, size, [&](auto /*bytes*/) { use(read_onnx_tensor(path)); });
  return fuzz::trial(data, size, [&](auto /*bytes*/) {
    for (const auto& [name, tensor] : tools::read_npz(path)) use(tensor);
  });
}

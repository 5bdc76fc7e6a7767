// An ONNX file: functions, subgraphs, the order of nodes and the storage of tensors.

#include "hekla/onnx.hpp"
#include "test/fuzz/trial.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return hekla::fuzz::trial(data, size, [](std::span<const std::byte> bytes) { hekla::load_onnx(bytes); });
}

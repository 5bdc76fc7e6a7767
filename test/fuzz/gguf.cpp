// A GGUF file, through to its decoder's graph.

#include "converter/checkpoint/gguf.hpp"

#include "converter/checkpoint/decoder_graph.hpp"
#include "test/fuzz/trial.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return hekla::fuzz::trial(data, size, [](std::span<const std::byte> bytes) {
    hekla::checkpoint::Weights weights;
    const hekla::checkpoint::Json metadata = read_gguf({.bytes = bytes}, weights);
    decoder_model(describe_gguf(metadata, weights), weights);
  });
}

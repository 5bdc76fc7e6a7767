// A config.json, a zero byte and a safetensors file, through to their decoder's graph.

#include "converter/checkpoint/safetensors.hpp"

#include <algorithm>

#include "converter/checkpoint/decoder_graph.hpp"
#include "test/fuzz/trial.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return hekla::fuzz::trial(data, size, [](std::span<const std::byte> bytes) {
    const std::size_t end = std::ranges::find(bytes, std::byte{0}) - bytes.begin();
    hekla::checkpoint::Weights weights;
    read_safetensors({.bytes = bytes.subspan(std::min(end + 1, bytes.size()))}, weights);
    const hekla::checkpoint::Json config = hekla::checkpoint::parse_object(bytes.first(end));
    decoder_model(describe_config(config, config, weights), weights);
  });
}

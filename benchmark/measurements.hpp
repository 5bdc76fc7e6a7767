#pragma once

#include <map>
#include <string>
#include <variant>

#include "hekla/hekla.hpp"

namespace hekla::benchmark {

using Figures = std::map<std::string, std::variant<std::uint64_t, double>>;

/// What a length that a text encoder has not met yet costs, for every length up to `longest`.
Figures measure_lengths(const Model& model, const Device& device, std::int64_t longest);

/// Decodes `count` tokens greedily with a decoder whose cache stays on the device, twice, and times the second pass.
Figures measure_decoding(const Model& model, const Device& device, std::int64_t count);

/// Throws unless a generator gives the float32 logits in the file `expected`: for a prompt, and decoded alone and in a
/// batch.
Figures check_generation(const Model& model, const Device& device, const std::vector<Token>& tokens,
                         const std::filesystem::path& expected);

struct GenerationTests {
  std::int64_t depth = 8192;
  bool only_decoding = false;
  bool profiles = false;  ///< Whether each test's last step is profiled, on the standard error.
};

/// Tokens a second: of decoding, greedy or drawn, alone or together, and after `depth` tokens; and of a prompt.
Figures measure_generation(const Model& model, const Device& device, const GenerationTests& tests);

/// Throws unless the relative L2 error of `got` is within what fp16 allows.
void require_close(const Tensor& got, const Tensor& wanted, std::string_view name);

}  // namespace hekla::benchmark

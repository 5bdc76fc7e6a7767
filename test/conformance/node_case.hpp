#pragma once

#include <filesystem>
#include <string>

#include "hekla/device.hpp"

namespace hekla::test {

/// A test is `skipped` unless all its inputs and outputs are tensors of the types that Hekla promises there.
enum class Verdict : std::uint8_t { skipped, passed, refused, wrong };

struct Outcome {
  Verdict verdict = Verdict::skipped;
  std::string reason;
};

/// Runs one of ONNX's node tests: a folder with a model, its inputs and the outputs that are expected.
Outcome run_node_case(const std::filesystem::path& folder, const Device& device);

}  // namespace hekla::test

#pragma once

#include <filesystem>
#include <string>

#include "hekla/session.hpp"

namespace hekla::test {

/// A test is `skipped` unless all its inputs and outputs are tensors of types that Hekla has. It is `narrowed`
/// if its doubles are refused, and it passes under the precision fp32.
enum class Verdict : std::uint8_t { skipped, passed, narrowed, refused, wrong };

struct Outcome {
  Verdict verdict = Verdict::skipped;
  std::string reason;
};

/// Runs one of ONNX's tests: a folder with a model, its inputs and the outputs that are expected.
Outcome run_node_case(const std::filesystem::path& folder, const Device& device,
                      Precision precision = Precision::model);

}  // namespace hekla::test

#pragma once

#include "ops/rules.hpp"

namespace hekla {

/// What Hekla knows of an operator of ONNX Runtime's. Those gain attributes and inputs while their opset stays 1, so
/// all that is not listed is refused.
struct Contract {
  std::vector<std::string_view> attributes;
  /// Those that are known only with this value.
  Attributes fixed;
  /// By position. An empty name stands for one that is refused.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs{"output"};

  void operator()(const Call& call) const;
};

/// A required attribute that counts something.
std::int64_t positive_attribute(const Call& call, std::string_view name);

}  // namespace hekla

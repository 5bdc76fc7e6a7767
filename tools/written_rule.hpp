#pragma once

#include "hekla/operator.hpp"

namespace hekla::tools {

/// A shape rule as formulas over the names that it gives to the inputs' axes and over attributes.
struct WrittenRule {
  struct Form {
    DataType type = DataType::float32;
    /// An input's axis is a new name, or else a formula that it must equal. "name..." stands for any number of axes;
    /// within a formula, the name is their product.
    std::vector<std::string> shape;
  };

  std::vector<Form> inputs;
  /// With their defaults, if they have any.
  std::map<std::string, std::optional<double>> attributes;
  std::vector<Form> outputs;
  std::vector<std::string> threads;
  std::map<std::string, std::string> parameters;

  Launch operator()(const OperatorCall& call) const;
};

}  // namespace hekla::tools

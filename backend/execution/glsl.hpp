#pragma once

#include <string>
#include <vector>

#include "backend/execution/expression.hpp"

namespace hekla {

/// The numbers that reach a kernel at run time, so that other sizes need no other pipeline.
class Parameters {
 public:
  /// Each returns the GLSL that reads the value. Only the low 32 bits of an integer are passed.
  std::string add(Size value);
  std::string add_real(double value);

  [[nodiscard]] const std::vector<std::uint32_t>& words() const { return words_; }

  /// The words that depend on open sizes, by their index.
  [[nodiscard]] const std::vector<std::pair<std::size_t, Size>>& open() const { return open_; }

 private:
  std::vector<std::uint32_t> words_;
  std::vector<std::pair<std::size_t, Size>> open_;
};

/// The GLSL type in which kernels compute with elements of `type`.
std::string_view glsl_type(DataType type);

/// The GLSL for the position in memory of the element of `x` at the coordinates c0, c1, … within `extents`.
std::string glsl_index(const Value& x, const Sizes& extents, Parameters& parameters);

/// A GLSL function of the result and then of each operand.
std::string glsl_function(std::string_view name, const Expression& expression, DataType result, Parameters& parameters);

}  // namespace hekla

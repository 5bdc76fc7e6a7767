#pragma once

#include "hekla/operator.hpp"

namespace hekla::tools {

/// An operator for each `.json` file of a folder: see docs/shaders.md.
std::vector<Operator> read_operators(const std::filesystem::path& folder);

}  // namespace hekla::tools

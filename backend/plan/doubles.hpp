#pragma once

#include "backend/execution/program.hpp"
#include "backend/vulkan/capabilities.hpp"

namespace hekla {

/// Throws, with the node's name, if running the program would narrow a float64 that the model does not narrow itself.
/// What is constant is left to the host instead.
void refuse_narrowing(Program& program, const Capabilities& capabilities);

}  // namespace hekla

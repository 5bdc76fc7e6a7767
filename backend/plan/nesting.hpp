#pragma once

#include "backend/execution/program.hpp"

namespace hekla {

/// Keeps the parts of a concatenation inside it, however often they are read, and makes a view of a concatenation whose
/// parts then lie side by side. The copies that this spares leave `live`. Operations may afterwards read a tensor
/// before all of it is written, so only `live` gives their order.
void nest_tensors(Program& program, std::vector<std::size_t>& live, std::span<const DeviceTensor> tensors,
                  const Capabilities& capabilities);

}  // namespace hekla

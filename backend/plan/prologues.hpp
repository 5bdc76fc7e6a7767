#pragma once

#include "backend/execution/program.hpp"

namespace hekla {

/// Lets each `PrologueTaker` do the elementwise operation that only it reads. This is no pass, since the precision
/// analysis must see that operation first.
void fuse_prologues(Program& program, std::vector<std::size_t>& live, std::span<const DeviceTensor> tensors,
                    const Capabilities& capabilities);

}  // namespace hekla

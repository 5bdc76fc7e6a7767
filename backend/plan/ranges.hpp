#pragma once

#include <functional>

#include "backend/execution/encoder.hpp"
#include "backend/plan/work.hpp"

namespace hekla {

/// Encodes the work so that the input of a `RangeFinder` has its range found as it is stored. Only encoding shows
/// which kernels cannot do that, and it is then done again without them.
Encoding encode_with_fused_ranges(const Program& program, Work work, const Capabilities& capabilities,
                                  const std::function<Encoding(Work)>& encode);

}  // namespace hekla

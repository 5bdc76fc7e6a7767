#pragma once

#include "backend/plan/plan.hpp"
#include "backend/plan/work.hpp"

namespace hekla {

/// A plan within the options' limits on memory, with as little in bands as will do. `program` becomes the one that the
/// plan is for. Throws, with the least that it needs, if there is none.
Plan fit_in_memory(Program& program, Work work, const PlanOptions& options);

}  // namespace hekla

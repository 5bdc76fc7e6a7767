#pragma once

#include "backend/plan/plan.hpp"
#include "backend/plan/work.hpp"

namespace hekla {

/// Encodes and schedules a program's work, and gives each of its tensors a place.
Plan place_work(Program& program, Work work, const PlanOptions& options);

}  // namespace hekla

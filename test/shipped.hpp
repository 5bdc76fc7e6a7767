#pragma once

#include "backend/plan/plan.hpp"
#include "runtime/device_state.hpp"

namespace hekla::test {

/// Whether a validated run of the plan has barriers that a real one lacks: between dispatches of a level that write
/// parts of one tensor, and between the rows of a dispatch.
bool validation_adds_barriers(const Plan& plan);

/// The best device without validation, as users have it. It closes at the end of the tests.
const Gpu& shipped_gpu();

}  // namespace hekla::test

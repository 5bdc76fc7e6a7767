#pragma once

#include "runtime/self_test.hpp"

namespace hekla::tools {

/// Single nodes on seeded inputs, which between them reach the kernels that a device with these capabilities runs.
std::vector<SelfTestCase> selftest_cases(const Capabilities& capabilities);

}  // namespace hekla::tools

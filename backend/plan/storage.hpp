#pragma once

#include "backend/execution/device_tensor.hpp"
#include "backend/execution/program.hpp"
#include "hekla/session.hpp"

namespace hekla {

/// How the device holds each of a program's tensors. Inputs, outputs and carried ones keep their type.
std::vector<DeviceTensor> choose_storage(const Program& program, std::span<const std::size_t> live,
                                         Precision precision);

}  // namespace hekla

#pragma once

#include "backend/execution/device_tensor.hpp"
#include "backend/execution/program.hpp"
#include "hekla/session.hpp"

namespace hekla {

/// The type in which elements of `type` travel to and from the device, which has no float64.
DataType transfer_type(DataType type);

/// How the device holds each of a program's tensors. Inputs, outputs and carried ones keep their transfer type.
std::vector<DeviceTensor> choose_storage(const Program& program, std::span<const std::size_t> live, Precision precision);

}  // namespace hekla

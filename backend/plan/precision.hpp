#pragma once

#include "backend/execution/device_tensor.hpp"
#include "backend/execution/program.hpp"
#include "hekla/session.hpp"

namespace hekla {

/// The precision analysis: how the device holds each of a program's tensors, from what makes it (contents.hpp) and
/// what reads it. It runs after the passes, which therefore need not know of it. Inputs, outputs and carried tensors
/// keep their type, except for caches.
std::vector<DeviceTensor> choose_storage(const Program& program, std::span<const std::size_t> live,
                                         Precision precision);

}  // namespace hekla

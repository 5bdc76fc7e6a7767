#pragma once

#include "test/harness.hpp"

namespace hekla::test {

/// The bytes that a refusal for want of memory says are needed.
std::uint64_t least_in(const std::string& refusal);

/// Cuts the network into chains in every way, and checks what the reference makes of their bands against what it makes
/// of the whole, and that against the unfused graph. No device takes part. Returns the most bands that one way has.
std::size_t check_all_bandings(const Network& network);

/// Runs on the device under the least memory limit that is accepted, and compares with the reference. Returns the
/// bands.
std::size_t check_in_least_memory(const Network& network, const Gpu& device = gpu());

}  // namespace hekla::test

#pragma once

#include <utility>

#include "test/harness.hpp"

// How tests choose among a kernel's variants.
namespace hekla::test {

inline Capabilities taking(Capabilities capabilities, Tuning tuning) {
  capabilities.tuning = std::make_shared<const Tuning>(std::move(tuning));
  return capabilities;
}

/// The network's first task.
inline Choice choice_of(const Network& network, const Capabilities& capabilities, Precision precision) {
  return plan_of(network, {.capabilities = taking(capabilities, {}), .precision = precision}).encoding.choices.at(0);
}

/// Halves in and out, with an epilogue.
inline Network dense_layer(std::int64_t m, std::int64_t n, std::int64_t k) {
  Network network;
  const auto halves = [](const Shape& shape) { return between(-1, 1, shape, DataType::float16); };
  const std::string matmul = network.add("MatMul", {network.add(halves({m, k})), network.add(weight(halves({k, n})))});
  network.add("Add", {network.add("Add", {matmul, network.add(weight(halves({n})))}), network.add(halves({m, n}))});
  return network;
}

/// What NVIDIA's driver reports for matrices of 16 by 16.
inline FragmentLayouts nvidia_fragments() {
  const FragmentLayout layout{.lane_bits = {2, 4, 16, 32, 64}, .element_bits = {1, 8, 128}};
  return {layout, layout, layout};
}

}  // namespace hekla::test

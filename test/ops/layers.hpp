#pragma once

#include "test/harness.hpp"

// What the tests of passes build their networks from, and how they read the plans.
namespace hekla::test {

using Names = std::vector<std::string>;

/// The primitive of each dispatch.
inline Names primitives_of(const Plan& plan) {
  Names names;
  for (const Dispatch& dispatch : plan.encoding.dispatches)
    names.push_back(dispatch.label.substr(0, dispatch.label.find(' ')));
  return names;
}

/// The same, after the network has been found right.
inline Names checked_primitives(const Network& network) {
  check(network);
  return primitives_of(plan_of(network));
}

/// Images that already have their channels last, as they do after a convolution.
inline std::string channels_last(Network& n, const Input& stored) {
  return n.add("Transpose", {n.add(stored)}, {{"perm", Shape{0, 3, 1, 2}}});
}

/// Makes images an output that needs no copy if they have their channels last.
inline void give_channels_last(Network& n, const std::string& x) {
  n.add("Transpose", {x}, {{"perm", Shape{0, 2, 3, 1}}});
}

inline std::string reshaped(Network& n, const std::string& x, const Shape& shape) {
  return n.add("Reshape", {x, n.add(list(shape))});
}

/// Elements for a network that is only planned.
inline Input zeros(const Shape& shape) {
  static const std::vector<float> store(std::size_t{1} << 24);
  return {Tensor(DataType::float32, shape, std::as_bytes(std::span(store).first(element_count(shape))))};
}

inline PlanOptions large_gpu() {
  return {.capabilities = {.invocations = 1024,
                           .shared_bytes = 49152,
                           .push_constant_bytes = 256,
                           .storage_buffers = 64,
                           .subgroup_size = 32,
                           .storage16 = true,
                           .int64 = true,
                           .matrices = {{16, 16, 16}},
                           .compute_units = 132},
          .precision = Precision::fp16};
}

}  // namespace hekla::test

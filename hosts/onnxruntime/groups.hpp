#pragma once

#include "hosts/onnxruntime/runtime.hpp"

// Which of a graph's nodes the provider claims.
namespace hekla::ort {

/// Nodes that become one model.
using Group = std::vector<Ort::ConstNode>;

/// The nodes that Hekla can run, in the fewest groups that no path leaves and enters again.
std::vector<Group> groups_of(const Ort::ConstGraph& graph);

}  // namespace hekla::ort

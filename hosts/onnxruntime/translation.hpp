#pragma once

#include "hekla/graph.hpp"
#include "hosts/onnxruntime/runtime.hpp"

// From ONNX Runtime's graphs and tensors to Hekla's.
namespace hekla::ort {

/// By domain.
using Opsets = std::map<std::string, std::int64_t>;
Opsets opsets_of(const Ort::ConstGraph& graph);

/// An optional one that is left out has an empty name.
std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values);

/// A node's inputs, and the values from outside that its subgraphs read.
std::vector<Ort::ConstValueInfo> reads_of(const Ort::ConstNode& node);

/// Nodes of float64 are left to the runtime, because a device or an operator may lack that type, and only a run would
/// tell.
bool is_supported(const Ort::ConstNode& node, const Opsets& opsets);

/// What a fused node stands for, with copies of its weights. Inputs and outputs are in that node's order.
Model model_of(const Ort::ConstGraph& graph, const Ort::ConstNode& fused);

}  // namespace hekla::ort

#pragma once

#include "hekla/session.hpp"
#include "hosts/onnxruntime/runtime.hpp"

namespace hekla::ort {

/// Reads the provider's options. Throws for one that it does not know, and for a setting that it cannot follow.
SessionOptions options_of(const OrtSessionOptions* given);

/// Whether one of the patterns is found in the name of a node of the graph or its subgraphs, as a session would find
/// it.
bool names_a_node(std::span<const std::string> patterns, const Ort::ConstGraph& graph);

}  // namespace hekla::ort

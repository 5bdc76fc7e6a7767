#pragma once

#include <onnx/onnx_pb.h>

#include "backend/graph/graph.hpp"
#include "converter/tensor_reader.hpp"

namespace hekla {

/// The model's graph, sorted, with local functions inlined and Constant nodes turned into initializers.
Graph read_graph(const onnx::ModelProto& model, TensorReader& tensors);

}  // namespace hekla

#pragma once

#include <hekla_onnx.pb.h>

#include "backend/graph/graph.hpp"
#include "backend/graph/refusals.hpp"
#include "converter/tensor_reader.hpp"

namespace hekla {

/// The model's graph, sorted, with local functions inlined and Constant nodes turned into initializers.
/// What Hekla lacks goes into `refusals`, and leaves an empty stand-in.
Graph read_graph(const onnx::ModelProto& model, TensorReader& tensors, Refusals& refusals);

}  // namespace hekla

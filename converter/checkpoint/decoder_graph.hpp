#pragma once

#include "converter/checkpoint/description.hpp"
#include "hekla/model.hpp"

namespace hekla::checkpoint {

/// The graph of a decoder, with the operators, inputs and outputs that onnxruntime-genai's builder would give it.
/// Throws all of the refusals in one message.
Model decoder_model(const std::optional<Description>& description, Weights& weights);

}  // namespace hekla::checkpoint

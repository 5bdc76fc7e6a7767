#pragma once

#include "backend/execution/registry.hpp"

namespace hekla {

void add_passes(Registry& registry);

// The passes, in the order in which they run. The first five expect one function in each elementwise operation.

/// Writes attention out as matmuls and a softmax where the device has too little shared memory or too few bindings.
void expand_attention(Program& program, const Capabilities& capabilities);

/// Turns layer and RMS norms that a model writes out into the normalize primitive, whose squares cannot overflow.
void recognize_norms(Program& program, const Capabilities& capabilities);

/// Moves constant factors for each channel, such as a batch norm's, into the weights of the convolution before them.
void fold_channel_scales(Program& program, const Capabilities& capabilities);

/// Lets a matmul read its operands from before a copy and, if both are computed, before a constant factor.
void look_through_operands(Program& program, const Capabilities& capabilities);

/// Makes a selection of a concatenation of two halves of one tensor, as in rotary embedding, so that it can be fused.
void join_halves(Program& program, const Capabilities& capabilities);

/// Joins elementwise operations into one expression, and makes that the epilogue of the primitive before it.
void fuse_elementwise(Program& program, const Capabilities& capabilities);

/// Lets layers of attention read one bias, where each has made the same from a mask.
void share_attention_biases(Program& program, const Capabilities& capabilities);

/// Makes plain convolutions of a transposed one, and of one after nearest upsampling: one for each phase of the result.
void split_phases(Program& program, const Capabilities& capabilities);

/// Copies operands that lie otherwise than their matmuls want, and outputs that are not in row-major order.
void convert_layouts(Program& program, const Capabilities& capabilities);

/// Where one half of a large matmul's columns gates the other, as in GEGLU, makes that the epilogue of the second half.
void split_gated_matmuls(Program& program, const Capabilities& capabilities);

/// Joins a matmul, whatever its epilogue, with the softmax and the matmul after it. Recovers grouped heads,
/// causality and windows.
void fuse_attention(Program& program, const Capabilities& capabilities);

/// Lets an operation write straight to where a copy would have taken its result.
void write_through_copies(Program& program, const Capabilities& capabilities);

/// Makes one matmul of those that take the same input through weights of one format, with one epilogue.
void merge_projections(Program& program, const Capabilities& capabilities);

/// Gives a matmul of few rows the kernel that is bound by its weights, if they are quantized, or if that can also do
/// the RMS norm before it or the other half of a gated unit.
void fuse_few_rows(Program& program, const Capabilities& capabilities);

}  // namespace hekla

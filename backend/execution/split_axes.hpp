#pragma once

#include <array>

#include "backend/execution/encoder.hpp"

// Splitting an operation whose tensors are too large to be bound together, or to be held whole.
namespace hekla {

/// Keeps `count` positions from `first` on of an axis of `x`, which is seen as [any, size, inner]. False if strides
/// cannot express that.
bool narrow_axis(Value& x, std::int64_t size, std::int64_t inner, std::int64_t first, std::int64_t count);

/// For a primitive whose inputs all correspond to its result, element by element.
std::vector<SplitAxis> split_axes_between_elements(const Operation& operation);

/// For a primitive whose one input is a matrix of independent rows. `with_rows` makes it for another number of them.
std::vector<SplitAxis> split_axes_between_rows(const Operation& operation, std::int64_t rows,
                                               std::function<std::shared_ptr<const Primitive>(std::int64_t)> with_rows);

/// The part of an operation for `count` positions from `first` on. Nothing if strides cannot express it.
std::optional<Operation> part_along(Operation operation, const SplitAxis& split_axis, std::int64_t first,
                                    std::int64_t count);

using Halves = std::array<Operation, 2>;

/// At the split axis that most shortens the memory which is `spanned` by a part. Nothing if none does.
std::optional<Halves> best_split(const Operation& operation, std::span<const SplitAxis> split_axes,
                                 const std::function<std::uint64_t(const Operation&)>& spanned);
/// For the operands that take several bindings.
std::optional<Halves> best_split(const Encoder& encoder, const Operation& operation,
                                 std::span<const SplitAxis> split_axes);

/// Encodes an operation, in as many parts as the device's bindings require.
void encode_in_parts(Encoder& encoder, const Operation& operation);

}  // namespace hekla

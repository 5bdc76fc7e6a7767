#include "backend/execution/split_axes.hpp"

namespace hekla {
namespace {

// Parts that start at a multiple of this keep their kernels' vectorized loads.
constexpr std::int64_t lanes = 8;

std::optional<Halves> split_at(const Operation& operation, const SplitAxis& split_axis, std::int64_t place) {
  std::optional<Operation> before = part_along(operation, split_axis, 0, place);
  std::optional<Operation> after = part_along(operation, split_axis, place, split_axis.size - place);
  if (!before || !after) return std::nullopt;
  return Halves{*std::move(before), *std::move(after)};
}

/// Near the middle. Where an operand's axis is made of several, only a multiple of the inner ones will do.
std::optional<Halves> split(const Operation& operation, const SplitAxis& split_axis) {
  std::optional<Halves> halves;
  if (split_axis.size >= 2 * lanes) halves = split_at(operation, split_axis, split_axis.size / 2 / lanes * lanes);
  for (std::int64_t factor = 1; !halves && factor * factor <= split_axis.size; ++factor) {
    if (split_axis.size % factor != 0) continue;
    for (const std::int64_t parts : {split_axis.size / factor, factor}) {
      if (!halves && parts > 1) halves = split_at(operation, split_axis, parts / 2 * (split_axis.size / parts));
    }
  }
  return halves;
}

/// The memory that those operands span which take more than one binding.
std::uint64_t paged_bytes(const Encoder& encoder, const Operation& operation) {
  std::uint64_t total = 0;
  const auto add = [&](const Value& x) {
    const std::uint64_t bytes = window_of(x, encoder.tensor(x), encoder.capabilities()).bytes;
    if (bytes > page_bytes(encoder.capabilities())) total += bytes;
  };
  operation.for_each_read(add);
  std::ranges::for_each(operation.outputs, add);
  return total;
}

}  // namespace

std::optional<Operation> part_along(Operation operation, const SplitAxis& split_axis, std::int64_t first,
                                    std::int64_t count) {
  const auto along = [&](Value& x) {
    return split_axis.inner == 0 || narrow_axis(x, split_axis.size, split_axis.inner, first, count);
  };
  const bool narrowed = split_axis.narrow(operation, first, count) && std::ranges::all_of(operation.outputs, along) &&
                        std::ranges::all_of(operation.epilogue.operands, along);
  return narrowed ? std::optional(std::move(operation)) : std::nullopt;
}

std::optional<Halves> best_split(const Encoder& encoder, const Operation& operation,
                                 std::span<const SplitAxis> split_axes) {
  return best_split(operation, split_axes, [&](const Operation& part) { return paged_bytes(encoder, part); });
}

std::optional<Halves> best_split(const Operation& operation, std::span<const SplitAxis> split_axes,
                                 const std::function<std::uint64_t(const Operation&)>& spanned) {
  // A split axis across an operand's inner axis hardly shortens what it spans, and would be taken over and over.
  std::uint64_t least = spanned(operation) / 16 * 15;
  std::optional<Halves> best;
  for (const SplitAxis& split_axis : split_axes) {
    std::optional<Halves> halves = split(operation, split_axis);
    if (!halves) continue;
    const std::uint64_t bytes = (spanned((*halves)[0]) + spanned((*halves)[1])) / 2;
    if (bytes >= least) continue;
    least = bytes;
    best = std::move(halves);
  }
  return best;
}

bool narrow_axis(Value& x, std::int64_t size, std::int64_t inner, std::int64_t first, std::int64_t count) {
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] != size || x.count(axis + 1, x.rank()) != inner) continue;
    x = slice(x, axis, first, count);
    return true;
  }
  auto axes = runs_by_axis(x, {x.count() / (size * inner), size, inner});
  if (!axes) return false;
  Run& outermost = (*axes)[1].front();
  const std::int64_t step = size / outermost.size;
  if (first % step != 0 || count % step != 0) return false;
  outermost.size = count / step;
  x = {.tensor = x.tensor, .type = x.type, .offset = x.offset + first / step * outermost.stride};
  for (const Runs& runs : *axes) {
    for (const Run& run : runs) {
      x.shape.push_back(run.size);
      x.strides.push_back(run.stride);
    }
  }
  return true;
}

std::vector<SplitAxis> split_axes_between_elements(const Operation& operation) {
  std::vector<SplitAxis> split_axes;
  const auto add = [&](const Value& x) {
    std::int64_t inner = x.count();
    for (const Run& run : runs_of(x)) {
      inner /= run.size;
      const auto narrow = [size = run.size, inner](Operation& part, std::int64_t first, std::int64_t count) {
        return std::ranges::all_of(part.inputs, [&](Value& y) { return narrow_axis(y, size, inner, first, count); });
      };
      split_axes.push_back({.size = run.size, .inner = inner, .narrow = narrow});
    }
  };
  operation.for_each_read(add);
  add(operation.outputs[0]);
  return split_axes;
}

std::vector<SplitAxis> split_axes_between_rows(
    const Operation& operation, std::int64_t rows,
    std::function<std::shared_ptr<const Primitive>(std::int64_t)> with_rows) {
  const auto narrow = [rows, make = std::move(with_rows)](Operation& part, std::int64_t first, std::int64_t count) {
    part.primitive = make(count);
    return narrow_axis(part.inputs[0], rows, part.inputs[0].count() / rows, first, count);
  };
  return {{.size = rows, .inner = operation.outputs[0].count() / rows, .narrow = narrow}};
}

void encode_in_parts(Encoder& encoder, const Operation& operation) {
  const Encoder::Mark start = encoder.mark();
  try {
    operation.primitive->encode(encoder, operation);
  } catch (const TooManyBindings&) {
    const std::optional<Halves> halves = best_split(encoder, operation, operation.primitive->split_axes(operation));
    if (!halves) throw;
    encoder.go_back(start);
    for (const Operation& half : *halves) encode_in_parts(encoder, half);
  }
}

}  // namespace hekla

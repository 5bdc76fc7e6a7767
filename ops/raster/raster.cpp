#include "ops/raster/raster.hpp"

#include <algorithm>
#include <cstring>

#include "backend/execution/split_axes.hpp"
#include "ops/builder.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/quantize/affine.hpp"
#include "ops/raster/blit.hpp"
#include "ops/regroup.hpp"

namespace hekla {
namespace {

/// False, with nothing done, unless the source lies along another axis than the target, and both are long.
bool encode_transpose(Encoder& encoder, const Value& x, const Operation& operation) {
  constexpr std::int64_t threads = 128;
  constexpr std::int64_t patch_width = 8;
  const Runs runs = runs_of(x);
  const auto stored = std::ranges::find(runs, Size(1), &Run::stride);
  if (runs.end() - stored < 2 || runs.back().stride == 0 || stored->size.upper_bound() < 32 ||
      runs.back().size.upper_bound() < 32)
    return false;
  const Size along = stored->size;
  const Size across = runs.back().size;
  Size outer = 1;
  for (const Run& run : std::span(runs.begin(), stored)) outer *= run.size;
  const Sizes extents{outer, along, x.count() / (outer * along * across), across};
  const std::optional<Value> source = regrouped(x, extents, {0, 2, 3, 1});
  if (!source) return false;

  const std::int64_t source_lanes = streaming_lanes(encoder, operation, along);
  const std::int64_t target_lanes = streaming_lanes(encoder, operation, across);
  const Size patches_along = divide_up(along, threads / patch_width * source_lanes);
  const Size patches_across = divide_up(across, patch_width * target_lanes);
  Kernel kernel = encoder.kernel("transpose.comp");
  kernel.read("source", *source, {outer, extents[2], across, along}, source_lanes);
  kernel.result(operation, extents, target_lanes);
  kernel.define("PATCH_WIDTH", patch_width);
  kernel.pass("ALONG", along);
  kernel.pass("MIDDLE", extents[2]);
  kernel.pass("ACROSS", across);
  kernel.pass("PATCHES_ALONG", patches_along);
  kernel.pass("PATCHES_ACROSS", patches_across);
  encoder.dispatch(std::move(kernel), threads, outer * extents[2] * patches_along * patches_across, "transposing");
  return true;
}

/// Whether `x` is state, or a cast of it, with `axis` outermost. The result can then take its place: see
/// runtime/caches.hpp.
bool starts_as_cache(const Program& program, const Value& x, std::int64_t axis) {
  const Value* const source = cast_source(program.producer(x));
  return program.slot(source == nullptr ? x.tensor : source->tensor).is_carried() &&
         program.is_whole(move_axis(x, axis, 0));
}

Value with_axis_outermost(Program& program, DataType type, const Sizes& shape, std::int64_t axis) {
  return move_axis(program.add_tensor(type, move_axis(dense_view(0, type, shape), axis, 0).shape), 0, axis);
}

/// Lists of known integers, joined at once: exporters make every shape this way. Nothing for other parts.
std::optional<Tensor> joined_integers(const Program& program, std::span<const Value> parts) {
  constexpr std::size_t most = 64;
  std::vector<std::int64_t> elements;
  for (const Value& part : parts) {
    const std::optional<Tensor>& data = program.slot(part.tensor).data;
    if (part.type != DataType::int64 || part.rank() != 1 || !data || !program.is_known(part) ||
        elements.size() + part.shape[0] > most)
      return {};
    for (std::int64_t index = 0; index < part.shape[0]; ++index) {
      // A model's bytes need not be aligned.
      const auto bytes = data->bytes().subspan((part.offset + index * part.strides[0]) * sizeof(std::int64_t));
      std::memcpy(&elements.emplace_back(), bytes.data(), sizeof(std::int64_t));
    }
  }
  const Shape shape{std::ssize(elements)};
  return Tensor::of(DataType::int64, shape, std::move(elements));
}

/// With one view in place of neighbours that follow each other in one tensor, as the parts of a split do.
Values rejoined(std::span<const Value> parts, std::int64_t axis) {
  Values joined{parts[0]};
  for (const Value& part : parts.subspan(1)) {
    Value& last = joined.back();
    if (part.tensor == last.tensor && always_equal(part.strides, last.strides) &&
        always_equal(part.offset, last.offset + last.shape[axis] * last.strides[axis])) {
      last.shape[axis] += part.shape[axis];
    } else {
      joined.push_back(part);
    }
  }
  return joined;
}

}  // namespace

// Reading the input view and writing the output view, which the caller does, is all there is to it.
std::vector<Tensor> Raster::evaluate(const Operation& /*operation*/, std::span<const Tensor> inputs) const {
  return {inputs[0]};
}

std::vector<SplitAxis> Raster::split_axes(const Operation& operation) const {
  return split_axes_between_elements(operation);
}

void Raster::encode(Encoder& encoder, const Operation& operation) const {
  encode_copy(encoder, operation.inputs[0], operation);
}

void encode_copy(Encoder& encoder, const Value& from, const Operation& result, bool later) {
  const Value& to = result.outputs[0];
  const bool verbatim = result.epilogue.terms.empty();
  const auto holds_doubles = [&](const Value& x) {
    return x.type == DataType::float64 && encoder.tensor(x).storage == x.type;
  };
  if (verbatim && holds_doubles(from) && holds_doubles(to)) {
    std::array bits{from, to};
    bits[0].type = bits[1].type = DataType::uint64;
    encode_copy(encoder, bits[0], Operation{.outputs = {bits[1]}}, later);
    return;
  }
  if (verbatim && encode_blit(encoder, from, to, later)) return;
  if (!later && encode_transpose(encoder, from, result)) return;
  const Runs written = runs_of(to);
  const std::int64_t lanes = streaming_lanes(encoder, result, written.empty() ? Size(1) : written.back().size);
  Kernel kernel = encoder.kernel("raster.comp");
  kernel.read("source", from, {from.count()}, lanes);
  kernel.result(result, {from.count()}, lanes);
  if (later) kernel.follow(to);
  encoder.dispatch_items(std::move(kernel), from.count() / lanes);
}

void encode_copy(Encoder& encoder, const Value& from, const Value& to) {
  encode_copy(encoder, from, Operation{.outputs = {to}});
}

Value plain_copy(Encoder& encoder, const Value& x) {
  if (encoder.is_plain(x)) return x;
  Value copy = encoder.scratch({.storage = x.type, .count = x.count()}, x.type, x.shape);
  encode_copy(encoder, x, copy);
  return copy;
}

std::optional<Value> before_reshaping(const Program& program, const Value& x) {
  const Operation* const copy = program.is_whole(x) ? program.producer(x) : nullptr;
  if (copy == nullptr || copy->as<Raster>() == nullptr || !copy->epilogue.terms.empty()) return std::nullopt;
  return copy->inputs[0];
}

Value Builder::reshape(const Value& x, const Sizes& shape) {
  if (std::optional<Value> view = reshape_view(x, shape)) return *std::move(view);
  // A copy would widen a quantized weight.
  const std::optional<Value> repacked = repack_affine(*this, x);
  return dense_view((repacked ? *repacked : contiguous(x)).tensor, x.type, shape);
}

Value Builder::contiguous(const Value& x) {
  return program_.is_whole(x) ? x : emit(std::make_shared<Raster>(), {x}, x.type, x.shape);
}

Value Builder::blank(const Value& like, const Sizes& shape) {
  const Shape order = memory_order(like);
  Sizes stored;
  for (const std::int64_t axis : order) stored.push_back(shape[axis]);
  return unpermute(program_.add_tensor(like.type, stored), order);
}

void Builder::copy(const Value& from, const Value& to) {
  if (from.type != to.type) fail("the types {} and {} differ", name_of(from.type), name_of(to.type));
  const Shape order = memory_order(to);
  Operation operation{.primitive = std::make_shared<Raster>()};
  operation.inputs.push_back(permute(broadcast(from, to.shape), order));
  operation.outputs.push_back(permute(to, order));
  program_.add(std::move(operation));
}

Value Builder::concat(std::span<const Value> parts, std::int64_t axis) {
  if (parts.empty()) fail("there is nothing to concatenate");
  axis = parts[0].axis(axis);
  if (const std::optional<Tensor> list = joined_integers(program_, parts)) return constant(*list);
  Sizes shape = parts[0].shape;
  shape[axis] = 0;
  for (const Value& part : parts) {
    Sizes others = part.shape;
    if (others.size() == shape.size()) others[axis] = shape[axis];
    if (others != shape) {
      fail("the shapes {} and {} cannot be joined along axis {}", to_string(parts[0].shape), to_string(part.shape),
           axis);
    }
    shape[axis] += part.shape[axis];
  }
  const Values joined = rejoined(parts, axis);
  const Value& largest =
      *std::ranges::max_element(joined, {}, [](const Value& part) { return part.count().upper_bound(); });
  if (always_equal(largest.shape, shape)) return largest;
  Value y = starts_as_cache(program_, parts[0], axis) ? with_axis_outermost(program_, parts[0].type, shape, axis)
                                                      : blank(largest, shape);
  Size start;
  for (const Value& part : joined) {
    copy(part, slice(y, axis, start, part.shape[axis]));
    start += part.shape[axis];
  }
  return y;
}

Value Builder::stack(Values parts, std::int64_t axis) {
  for (Value& part : parts) {
    if (part.items) fail("sequences cannot be stacked");
    part = unsqueeze(part, axis);
  }
  return concat(parts, axis);
}

Value Builder::pad(const Value& x, const Sizes& before, const Sizes& after, const Value& filler) {
  Value kept = x;
  Sizes shape;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(x.shape[axis] + before[axis] + after[axis]);
    const Size first = std::max<Size>(-before[axis], 0);
    const Size last = x.shape[axis] + std::min<Size>(after[axis], 0);
    kept = slice(kept, axis, first, std::max<Size>(last - first, 0));
  }
  if (kept.shape == shape) return kept;
  if (kept.count() == 0) return broadcast(filler, shape);
  Value y = blank(x, shape);
  Value inside = y;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const Size first = std::max<Size>(before[axis], 0);
    const Size last = first + kept.shape[axis];
    copy(filler, slice(inside, axis, 0, first));
    copy(filler, slice(inside, axis, last, shape[axis] - last));
    inside = slice(inside, axis, first, kept.shape[axis]);
  }
  copy(kept, inside);
  return y;
}

}  // namespace hekla

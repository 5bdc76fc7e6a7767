#include "runtime/capacity.hpp"

#include <algorithm>
#include <bit>

#include "backend/execution/host_tensor.hpp"
#include "backend/plan/lowering.hpp"

// Which axes grow is guessed here, from one run's shapes. A wrong guess costs only time: lowering proves the program
// right for all inputs that grow in the guessed way, and only such inputs are given to it.

namespace hekla {
namespace {

constexpr std::int64_t least_capacity = 64;
constexpr std::size_t most_guessed_axes = 4;

struct Axis {
  std::size_t input = 0;
  std::size_t axis = 0;
};

bool is_bound(const GrowthRequest& request, std::size_t input) {
  return std::ranges::find(request.links, input, &Link::input) != request.links.end();
}

Program start(const GrowthRequest& request, const Growth& growth) {
  std::vector<Shape> shapes(request.shapes.begin(), request.shapes.end());
  std::vector<bool> known;
  for (std::size_t input = 0; input < shapes.size(); ++input) {
    const Slopes& slopes = growth.inputs[input];
    for (std::size_t axis = 0; axis < slopes.size(); ++axis) {
      shapes[input][axis] += slopes[axis] * (growth.lengths.most - growth.lengths.now);
    }
    known.push_back(!is_bound(request, input) && std::ranges::count(slopes, 0) == std::ssize(slopes));
  }
  Program program = request.start(shapes);
  program.ask = [&request, known, inputs = program.inputs](const Value& x) {
    const std::size_t input = std::ranges::find(inputs, x.tensor, &Value::tensor) - inputs.begin();
    if (input >= known.size() || !known[input]) fail("a shape depends on data");
    return request.ask(input, x);
  };
  return program;
}

/// Finds the caches, and returns the length that they have after this run.
std::int64_t find_caches(const GrowthRequest& request, Growth& growth) {
  Program program = start(request, growth);
  const Values outputs =
      lower(request.graph, std::span(program.inputs).first(request.shapes.size()), request.registry, program);
  std::int64_t total = 0;
  for (const Link& link : request.links) {
    const Shape& before = request.shapes[link.input];
    const Shape& after = outputs[link.output].shape;
    if (before == after) continue;
    const auto axis = std::ranges::mismatch(before, after).in1 - before.begin();
    if (before.size() != after.size() || after[axis] < before[axis]) fail("the state does not grow");
    if (!growth.caches.empty() && before[axis] != growth.lengths.now) fail("the caches differ in length");
    growth.caches.push_back({.input = link.input, .output = link.output, .axis = axis});
    growth.inputs[link.input][axis] = 1;
    growth.lengths.now = before[axis];
    total = std::max(total, after[axis]);
  }
  return total;
}

/// The axes of other inputs that may grow with the caches, as a mask's does.
std::vector<Axis> axes_of_size(const GrowthRequest& request, std::int64_t size) {
  std::vector<Axis> axes;
  for (std::size_t input = 0; input < request.shapes.size(); ++input) {
    const Shape& shape = request.shapes[input];
    const auto& declared = request.graph.inputs[input].shape;
    for (std::size_t axis = shape.size() > 1 ? 1 : 0; axis < shape.size() && !is_bound(request, input); ++axis) {
      if (shape[axis] == size && (!declared || (*declared)[axis].size < 0)) axes.push_back({input, axis});
    }
  }
  axes.resize(std::min(axes.size(), most_guessed_axes));
  return axes;
}

void lower_as_guessed(const GrowthRequest& request, Program& program, Growth& growth) {
  program.add_input(DataType::int32, {});
  lower_growing(request.graph, request.registry, program, growth);
  for (const Link& link : request.links) {
    const Slopes& slopes = growth.outputs[link.output];
    Slot& slot = program.slot(program.outputs[link.output].tensor);
    if (std::ranges::find(growth.caches, link.input, &Cache::input) != growth.caches.end()) {
      slot.kept_as_half = request.precision == Precision::fp16 && slot.type == DataType::float32;
    } else if (std::ranges::count(slopes, 0) != std::ssize(slopes)) {
      fail("state that is no cache grows");
    }
  }
}

std::optional<GrowingProgram> try_guess(const GrowthRequest& request, Growth guess) {
  // A graph that narrows the lengths again and again gains nothing from this.
  constexpr int most_tries = 6;
  for (int tries = 0; tries < most_tries; ++tries) {
    GrowingProgram made{.program = start(request, guess), .growth = guess};
    try {
      lower_as_guessed(request, made.program, made.growth);
      return made;
    } catch (const Error&) {
      if (made.growth.lengths.most == guess.lengths.most) break;
      guess.lengths.most = made.growth.lengths.most;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<GrowingProgram> lower_for_capacity(const GrowthRequest& request) {
  Growth growth;
  for (const Shape& shape : request.shapes) growth.inputs.emplace_back(shape.size());
  std::int64_t total = 0;
  try {
    total = find_caches(request, growth);
  } catch (const Error&) {
    // If the run itself is at fault, its own plan will say so.
    return std::nullopt;
  }
  if (growth.caches.empty()) return std::nullopt;

  Lengths& lengths = growth.lengths;
  const std::int64_t added = total - lengths.now;
  const auto capacity =
      static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max({total, added + 2, least_capacity})));
  lengths.most = capacity - added;
  // No length has two plans, so results do not depend on which came first.
  if (capacity > least_capacity) lengths.least = std::clamp<std::int64_t>(capacity / 2 - added + 1, 0, lengths.now);

  const std::vector<Axis> axes = axes_of_size(request, total);
  for (std::size_t subset = std::size_t{1} << axes.size(); subset-- > 0;) {
    Growth guess = growth;
    for (std::size_t index = 0; index < axes.size(); ++index) {
      guess.inputs[axes[index].input][axes[index].axis] = static_cast<std::int64_t>(subset >> index & 1);
    }
    if (std::optional<GrowingProgram> made = try_guess(request, std::move(guess))) return made;
  }
  return std::nullopt;
}

std::optional<std::int64_t> missing_positions(const Growth& growth, std::span<const Shape> planned,
                                              std::span<const Shape> shapes) {
  if (!std::ranges::equal(planned, shapes, {}, &Shape::size, &Shape::size)) return std::nullopt;
  const Cache& cache = growth.caches[0];
  const std::int64_t missing = planned[cache.input][cache.axis] - shapes[cache.input][cache.axis];
  if (missing < 0 || missing > growth.lengths.most - growth.lengths.least) return std::nullopt;
  for (std::size_t input = 0; input < shapes.size(); ++input) {
    for (std::size_t axis = 0; axis < shapes[input].size(); ++axis) {
      if (shapes[input][axis] + growth.inputs[input][axis] * missing != planned[input][axis]) return std::nullopt;
    }
  }
  return missing;
}

Tensor padded(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Value front = dense_view(0, x.type(), shape);
  std::vector<std::byte> bytes(size_of(x.type(), front.count()));
  front.shape = x.shape();
  write_view(x, front, bytes);
  return Tensor::of(x.type(), shape, std::move(bytes));
}

Tensor trimmed(const Tensor& x, const Slopes& slopes, std::int64_t missing) {
  if (std::ranges::count(slopes, 0) == std::ssize(slopes)) return x;
  Value front = dense_view(0, x.type(), x.shape());
  for (std::size_t axis = 0; axis < slopes.size(); ++axis) front.shape[axis] -= slopes[axis] * missing;
  return read_view(x, front);
}

}  // namespace hekla

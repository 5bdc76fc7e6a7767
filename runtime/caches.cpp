#include "runtime/caches.hpp"

#include <map>

#include "ops/builder.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/raster/raster.hpp"
#include "ops/regroup.hpp"

namespace hekla {
namespace {

/// For each tensor that is read: the type that all its readers cast it to, or nothing if they do anything else.
using CastTypes = std::map<TensorId, std::optional<DataType>>;

CastTypes cast_types(const Program& program) {
  CastTypes types;
  for (const Value& y : program.outputs) types.emplace(y.tensor, std::nullopt);
  for (const std::size_t index : program.live_operations()) {
    const Operation& operation = program.operation(index);
    const auto type = cast_source(&operation) ? std::optional(operation.outputs[0].type) : std::nullopt;
    operation.for_each_read([&](const Value& x) {
      std::optional<DataType>& known = types.try_emplace(x.tensor, type).first->second;
      if (known != type) known.reset();
    });
  }
  return types;
}

/// A model in halves with inputs and outputs in floats casts its cache both ways. Then the state can be the halves.
Value before_widening(const Program& program, const Value& present, const Value& past, const CastTypes& casts) {
  const Value* const narrow = cast_source(program.producer(present));
  if (narrow == nullptr || !is_float(narrow->type) || !is_float(present.type)) return present;
  const auto read = casts.find(past.tensor);
  const bool only_narrowed = read == casts.end() || read->second == narrow->type;
  if (!only_narrowed || size_of(narrow->type) >= size_of(present.type)) return present;
  return seen_through(present, *narrow).value_or(present);
}

/// Takes away the copy of `past` to the front of `present`, if that is how `present` begins.
bool drop_copy_of_past(Program& program, const Value& past, const Value& present) {
  Slot& made = program.slot(present.tensor);
  if (made.is_carried() || made.producers.size() < 2 || !program.is_whole(present)) return false;
  const Operation& copy = program.operation(made.producers[0]);
  if (copy.as<Raster>() == nullptr || !copy.epilogue.terms.empty()) return false;
  const Value* source = copy.inputs.data();
  if (source->tensor != past.tensor && program.is_whole(*source)) source = cast_source(program.producer(*source));
  if (source == nullptr || source->tensor != past.tensor || !program.is_whole(*source)) return false;
  if (!is_contiguous(copy.outputs[0]) || !always_equal(copy.outputs[0].offset, 0)) return false;
  made.producers.erase(made.producers.begin());
  made.residence = Residence::carried;
  return true;
}

Value copy_of(Program& program, const Value& x) {
  return Builder(program).emit(std::make_shared<Raster>(), {x}, x.type, x.shape);
}

/// A cache may be stored in another type than its own, so no other output or input can share its tensor.
void keep_to_itself(Program& program, const Link& link) {
  const std::size_t output = link.output;
  Value& present = program.outputs[output];
  const Slot& slot = program.slot(present.tensor);
  if (slot.producers.empty() && present.tensor != program.inputs[link.input].tensor)
    present = copy_of(program, present);
  for (std::size_t other = 0; other < program.outputs.size(); ++other) {
    Value& y = program.outputs[other];
    if (other == output || y.tensor != program.outputs[output].tensor) continue;
    y = copy_of(program, y);
  }
}

}  // namespace

Value add_state(Program& program, DataType type, const Sizes& shape, GrowthAxis axis) {
  const Value x = program.add_input(type, axis ? move_axis(dense_view(0, type, shape), *axis, 0).shape : shape);
  if (Slot& slot = program.slot(x.tensor); !slot.is_folded()) slot.residence = Residence::carried;
  return axis ? move_axis(x, 0, *axis) : x;
}

GrowthAxis growth_axis(const Shape& before, const Shape& after) {
  if (before.size() != after.size() || before == after) return std::nullopt;
  const auto [first, other] = std::ranges::mismatch(before, after);
  return std::equal(first + 1, before.end(), other + 1) ? GrowthAxis(first - before.begin()) : std::nullopt;
}

bool is_placeholder(const Sizes& before, const Sizes& after) {
  if (before.size() != after.size() || element_count(after) != 0) return false;
  int changed = 0;
  for (std::size_t axis = 0; axis < before.size(); ++axis) changed += before[axis] == after[axis] ? 0 : 1;
  return changed > 1;
}

void route_state(Program& program, std::span<const Value> given, std::span<StateUse> uses) {
  const CastTypes casts = uses.empty() ? CastTypes() : cast_types(program);
  for (StateUse& use : uses) {
    const Value& past = given[use.link.input];
    Value& present = program.outputs[use.link.output];
    const bool unchanged = same_elements(present, past) && always_equal(present.shape, past.shape);
    if (unchanged || is_placeholder(past.shape, present.shape)) {
      present = program.inputs[use.link.input];
    } else {
      use.update = StateUse::Update::replace;
      use.shape = present.shape;
      if (!use.read_axis || present.rank() != past.rank() || program.is_known(present)) continue;
      use.written_axis = use.read_axis;
      present = before_widening(program, move_axis(present, *use.read_axis, 0), past, casts);
      if (drop_copy_of_past(program, past, present)) use.update = StateUse::Update::append;
    }
    if (!use.read_axis) continue;
    keep_to_itself(program, use.link);
    program.caches.push_back({.input = use.link.input, .output = use.link.output});
  }
}

}  // namespace hekla

#include "backend/plan/nesting.hpp"

#include <algorithm>
#include <ranges>

#include "backend/execution/copy.hpp"
#include "backend/execution/kernel.hpp"
#include "backend/execution/relocation.hpp"

namespace hekla {
namespace {

/// The greatest number of elements, up to a word of halves, that a kernel can move at once. 0 if the innermost
/// ones are not neighbours.
std::int64_t word_lanes(const Value& x) {
  const Runs runs = runs_of(x);
  if (runs.empty() || !always_equal(runs.back().stride, 1)) return 0;
  std::int64_t lanes = 8;
  while (lanes > 1 && !fills_words(x, runs, lanes, 16)) lanes /= 2;
  return lanes;
}

class Nester {
 public:
  Nester(Program& program, std::span<const std::size_t> live, std::span<const DeviceTensor> tensors,
         const Capabilities& capabilities)
      : program_(program),
        tensors_(tensors),
        page_bytes_(page_bytes(capabilities)),
        users_(program.tensor_count()),
        dropped_(program.operation_count()) {
    for (const Value& y : program.outputs) outputs_.insert(y.tensor);
    for (const std::size_t index : live) {
      const Operation& operation = program.operation(index);
      operation.for_each_read([&](const Value& x) { users_[x.tensor].insert(index); });
      for (const Value& y : operation.outputs) users_[y.tensor].insert(index);
    }
  }

  [[nodiscard]] bool is_dropped(std::size_t index) const { return dropped_[index]; }

  /// If the operation copies all of a tensor into a part of another, puts the first there.
  void nest_source(std::size_t index) {
    const Operation& copy = program_.operation(index);
    if (!is_plain_copy(copy)) return;
    const Value from = copy.inputs[0];
    const Value to = copy.outputs[0];
    const Shape order = memory_order(from);
    if (tensors_[to.tensor].count <= tensors_[from.tensor].count || !program_.is_whole(permute(from, order))) return;
    if (relocate(from.tensor, permute(to, order))) dropped_[index] = true;
  }

  /// If the parts of a tensor are all copied from the same places in another, lets its readers read those.
  void nest_result(TensorId tensor) {
    const auto& parts = program_.slot(tensor).producers;
    const auto is_part = [&](std::size_t index) {
      const Operation& copy = program_.operation(index);
      return !dropped_[index] && is_plain_copy(copy) && copy.outputs[0].tensor == tensor;
    };
    if (parts.size() < 2 || !std::ranges::all_of(parts, is_part)) return;
    const std::optional<Value> place = implied_place(program_.operation(parts[0]));
    const auto agrees = [&](std::size_t index) {
      const Operation& copy = program_.operation(index);
      const std::optional<Value> part = Relocation(*place).moved(copy.outputs[0]);
      return part && same_elements(*part, copy.inputs[0]);
    };
    if (!place || !std::ranges::all_of(parts, agrees) || !relocate(tensor, *place)) return;
    for (const std::size_t index : parts) dropped_[index] = true;
  }

 private:
  static bool is_plain_copy(const Operation& operation) {
    return operation.as<Copy>() != nullptr && operation.epilogue.terms.empty() &&
           always_equal(operation.inputs[0].shape, operation.outputs[0].shape);
  }

  /// Where all of a tensor would lie if its first part lay where it is copied from.
  [[nodiscard]] std::optional<Value> implied_place(const Operation& first) const {
    const Value& to = first.outputs[0];
    const Value& from = first.inputs[0];
    Value place{.tensor = from.tensor, .type = from.type, .offset = from.offset};
    Size outer = program_.slot(to.tensor).count;
    for (const std::int64_t axis : memory_order(to)) {
      if (always_equal(to.shape[axis], 1)) continue;
      if (!always_multiple(outer, to.strides[axis])) return std::nullopt;
      place.shape.push_back(outer / to.strides[axis]);
      place.strides.push_back(from.strides[axis]);
      outer = to.strides[axis];
    }
    return always_equal(outer, 1) && always_equal(to.offset, 0) ? std::optional(place) : std::nullopt;
  }

  /// Whether a tensor is written once in each run, and held in the arena.
  [[nodiscard]] bool is_plain(TensorId tensor) const {
    const Slot& slot = program_.slot(tensor);
    return slot.residence == Residence::arena && slot.loop == 0 && !slot.producers.empty() &&
           program_.edge(program_.operation(slot.producers[0])) == nullptr;
  }

  /// False, with nothing done, if the tensor would be held otherwise there, or be slower to read.
  bool relocate(TensorId tensor, const Value& place) {
    const DeviceTensor& own = tensors_[tensor];
    const DeviceTensor& host = tensors_[place.tensor];
    if (tensor == place.tensor || outputs_.contains(tensor) || !is_plain(tensor) || !is_plain(place.tensor) ||
        own.storage != host.storage || own.half != host.half || host.padded_bytes() > page_bytes_)
      return false;
    // Shorter runs would use only a part of each sector of memory.
    constexpr std::uint64_t sector_bytes = 32;
    const Runs runs = runs_of(place);
    if (word_lanes(place) == 0 || word_lanes(place) < word_lanes(dense_view(0, place.type, {runs.back().size})) ||
        size_of(own.storage, runs.back().size.upper_bound()) < sector_bytes)
      return false;

    const Relocation relocation(place);
    std::vector<Operation> moved;
    for (const std::size_t index : users_[tensor]) {
      if (!relocation.move(moved.emplace_back(program_.operation(index)), tensor)) return false;
    }
    for (auto next = moved.begin(); const std::size_t index : users_[tensor])
      program_.operation(index) = std::move(*next++);
    relocation.move_observed(program_, tensor);
    users_[place.tensor].merge(users_[tensor]);
    return true;
  }

  Program& program_;
  std::span<const DeviceTensor> tensors_;
  std::uint64_t page_bytes_;
  std::set<TensorId> outputs_;
  /// For each tensor, the operations that read or write it.
  std::vector<std::set<std::size_t>> users_;
  std::vector<bool> dropped_;
};

}  // namespace

void nest_tensors(Program& program, std::vector<std::size_t>& live, std::span<const DeviceTensor> tensors,
                  const Capabilities& capabilities) {
  std::vector<std::size_t> copies;
  std::ranges::copy_if(live, std::back_inserter(copies), [&](std::size_t index) {
    const Operation& operation = program.operation(index);
    const Slot& made = program.slot(operation.outputs[0].tensor);
    return made.producers.size() > 1 && !made.is_carried() && operation.as<Copy>() != nullptr;
  });
  if (copies.empty()) return;
  Nester nester(program, live, tensors, capabilities);
  // The largest concatenation goes first, since the others may be parts of it.
  const auto target = [&](std::size_t index) { return program.operation(index).outputs[0].tensor; };
  std::ranges::stable_sort(copies, std::greater(), [&](std::size_t index) { return tensors[target(index)].count; });
  std::vector<bool> tried(program.tensor_count());
  for (const std::size_t index : copies) {
    // Once for each tensor, since this looks at all of its parts.
    if (!nester.is_dropped(index) && !tried[target(index)]) {
      tried[target(index)] = true;
      nester.nest_result(target(index));
    }
    if (!nester.is_dropped(index)) nester.nest_source(index);
  }
  std::erase_if(live, [&](std::size_t index) { return nester.is_dropped(index); });
}

}  // namespace hekla

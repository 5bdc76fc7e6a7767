#include "backend/execution/program.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "backend/base/fail.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/execution/loop_edge.hpp"

namespace hekla {
namespace {

// A constant is folded unless that makes it much larger than what it is made from, which padding does not.
constexpr std::int64_t always_folded = 4096;
constexpr std::int64_t most_growth = 8;

/// The channels are the last axis that has an extent, and a first axis before two others counts planes.
Geometry geometry_of(std::span<const std::int64_t> shape) {
  Geometry geometry{.rank = std::ssize(shape)};
  while (!shape.empty() && shape.back() == 1) shape = shape.first(shape.size() - 1);
  if (shape.empty()) return geometry;
  geometry.channels = shape.back();
  const std::span pixels = shape.first(shape.size() - 1);
  if (!pixels.empty()) geometry.row = pixels.back();
  geometry.plane = element_count(pixels.subspan(pixels.size() > 1 ? 1 : 0));
  return geometry;
}

}  // namespace

Value Program::add_input(DataType type, const Sizes& shape) {
  const Value x = add_tensor(type, shape);
  slots_.back().constant = x.count() == 0;
  slots_.back().fold_if(true);
  return inputs.emplace_back(x);
}

Value Program::add_constant(const Tensor& tensor, bool in_model) {
  Value x = add_tensor(tensor.type(), tensor.shape());
  slots_.back().data = tensor;
  slots_.back().in_model = in_model;
  return x;
}

Value Program::add_tensor(DataType type, const Sizes& shape) {
  Slot slot{.type = type,
            .count = element_count(shape),
            .geometry = geometry_of(present(shape)),
            .constant = true,
            .residence = Residence::weights};
  if (slot.count == 0) slot.data = Tensor(type, Shape{0}, {});
  slots_.push_back(std::move(slot));
  return dense_view(static_cast<TensorId>(slots_.size() - 1), type, shape);
}

void Program::add(Operation operation) {
  if (std::ranges::all_of(operation.outputs, [](const Value& x) { return x.count() == 0; })) return;
  bool fixed = std::ranges::all_of(operation.epilogue.terms, &Size::is_fixed, &Term::integer);
  operation.for_each_read([&](const Value& x) { fixed = fixed && is_fixed(x); });
  for (const Value& output : operation.outputs) {
    Slot& made = slots_[output.tensor];
    made.producers.push_back(operations_.size());
    bool folded = made.is_folded();
    operation.for_each_read([&](const Value& x) {
      const Slot& read = slots_[x.tensor];
      made.constant = made.constant && read.constant;
      folded = folded && read.is_folded();
      made.loop = std::max(made.loop, read.loop);
      made.source_count += std::min(read.count.upper_bound(), distinct_count(x).upper_bound());
    });
    made.fold_if(folded && fixed && is_fixed(output) && made.count.is_fixed() &&
                 made.count <= std::max(always_folded, most_growth * made.source_count));
  }
  operations_.push_back(std::move(operation));
}

void Program::name_source(std::size_t first, const Node* node) {
  for (; node != nullptr && first < operations_.size(); ++first) {
    if (operations_[first].sources.empty()) operations_[first].sources = {node};
  }
}

bool Program::is_whole(const Value& x) const {
  return always_equal(x.count(), slots_[x.tensor].count) && is_contiguous(x);
}

const Operation* Program::producer(const Value& x) const {
  const Slot& made = slots_[x.tensor];
  if (made.is_folded() || made.producers.size() != 1) return nullptr;
  const Operation& found = operations_[made.producers[0]];
  if (const LoopEdge* const passed = edge(found); passed && passed->role() != LoopEdge::Role::fetch) return nullptr;
  return found.outputs.size() == 1 && is_whole(found.outputs[0]) ? &found : nullptr;
}

const LoopEdge* Program::edge(const Operation& operation) const {
  return loops.size() > 1 ? operation.as<LoopEdge>() : nullptr;
}

LoopId Program::loop_of(const Operation& operation) const {
  const LoopEdge* const passed = edge(operation);
  if (passed == nullptr) return slots_[operation.outputs[0].tensor].loop;
  return passed->role() == LoopEdge::Role::fetch ? passed->loop() : loops[passed->loop()].parent;
}

void Program::update_loops(std::span<const std::size_t> live) {
  if (loops.size() == 1) return;
  for (Slot& slot : slots_) slot.loop = 0;
  for (const std::size_t index : live) {
    const Operation& operation = operations_[index];
    LoopId loop = 0;
    operation.for_each_read([&](const Value& x) { loop = std::max(loop, slots_[x.tensor].loop); });
    if (const LoopEdge* const passed = edge(operation)) {
      if (loop > passed->loop()) fail("a pass has moved the edge of a loop into another loop");
      loop = passed->role() == LoopEdge::Role::leave ? loops[passed->loop()].parent : passed->loop();
    }
    for (const Value& y : operation.outputs) slots_[y.tensor].loop = std::max(slots_[y.tensor].loop, loop);
  }
}

template <class Given, class IsNew>
std::vector<std::size_t> Program::walk(std::span<const Value> roots, Given given, IsNew is_new) const {
  struct Visit {
    /// A tensor whose producers are wanted, or an operation that is ready.
    std::size_t index;
    bool ready;
  };
  std::vector<Visit> stack;
  const auto push_tensors = [&](std::span<const Value> values) {
    for (const Value& x : values | std::views::reverse) {
      if (!given(slots_[x.tensor])) stack.push_back({x.tensor, false});
    }
  };
  // Of each tensor with several producers, so that its readers do not each go through them all.
  std::unordered_map<std::size_t, std::size_t> taken;
  std::vector<std::size_t> order;
  for (push_tensors(roots); !stack.empty();) {
    const Visit visit = stack.back();
    stack.pop_back();
    if (visit.ready) {
      order.push_back(visit.index);
      continue;
    }
    const auto& producers = slots_[visit.index].producers;
    const std::size_t left = producers.size() - (producers.size() > 1 ? taken[visit.index] : 0);
    if (left == 0) continue;
    if (producers.size() > 1) ++taken[visit.index];
    if (left > 1) stack.push_back(visit);
    if (const std::size_t index = producers[left - 1]; is_new(index)) {
      stack.push_back({index, true});
      push_tensors(operations_[index].epilogue.operands);
      push_tensors(operations_[index].inputs);
    }
  }
  return order;
}

// These walks are many and short, so nothing here may take time in proportion to the program.
std::vector<std::size_t> Program::ancestors(std::span<const Value> roots, bool (*given)(const Slot&)) const {
  std::unordered_set<std::size_t> seen;
  return walk(roots, given, [&](std::size_t index) { return seen.insert(index).second; });
}

std::vector<std::size_t> Program::live_operations() const {
  std::vector<char> seen(operations_.size());
  const auto is_folded = [](const Slot& slot) { return slot.is_folded(); };
  return walk(outputs, is_folded, [&](std::size_t index) { return std::exchange(seen[index], 1) == 0; });
}

std::vector<int> Program::use_counts() const {
  std::vector<int> counts(slots_.size());
  for (const Value& x : outputs) ++counts[x.tensor];
  for (const std::size_t index : live_operations()) {
    const LoopId loop = loop_of(operations_[index]);
    operations_[index].for_each_read([&](const Value& x) { counts[x.tensor] += loop > slots_[x.tensor].loop ? 2 : 1; });
  }
  return counts;
}

}  // namespace hekla

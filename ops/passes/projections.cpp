#include <algorithm>
#include <map>
#include <set>

#include "backend/execution/relocation.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/passes/match.hpp"
#include "ops/passes/passes.hpp"
#include "ops/quantize/blocks.hpp"

namespace hekla {
namespace {

using Members = std::vector<const Operation*>;

/// A matmul of one matrix with weights, whose epilogue reads only weights, and which alone writes its tensor. One that
/// widens its input greatly is left alone, so that it can wait until its result is needed.
bool is_projection(const Program& program, const Operation& operation) {
  const auto* const matmul = operation.as<MatMul>();
  const auto is_weight = [&](const Value& x) { return program.is_known(unbroadcast(x)); };
  return matmul != nullptr && matmul->size().batch == 1 &&
         matmul->size().n.upper_bound() <= 4 * matmul->size().k.upper_bound() && is_weight(operation.inputs[1]) &&
         std::ranges::all_of(operation.epilogue.operands, is_weight) &&
         program.producer(operation.outputs[0]) == &operation;
}

bool have_same_format(const Program& program, const Value& x, const Value& y) {
  const Slot& a = program.slot(x.tensor);
  const Slot& b = program.slot(y.tensor);
  return x.type == y.type && (a.format && b.format ? *a.format == *b.format : a.format == b.format);
}

/// Whether both do the same to the same input, with weights of their own.
bool are_alike(const Program& program, const Operation& a, const Operation& b) {
  const auto same_format = [&](const Value& x, const Value& y) { return have_same_format(program, x, y); };
  return same_elements(a.inputs[0], b.inputs[0]) && always_equal(a.as<MatMul>()->size().k, b.as<MatMul>()->size().k) &&
         same_format(a.inputs[1], b.inputs[1]) && a.outputs[0].type == b.outputs[0].type &&
         std::ranges::equal(a.epilogue.operands, b.epilogue.operands, same_format) &&
         a.epilogue.signature() == b.epilogue.signature();
}

/// Whether they can be the batch of one matmul: their weights have one shape and, if quantized, lie alike.
bool can_stack(const Program& program, const Operation& a, const Operation& b) {
  const auto same_form = [&](const Value& x, const Value& y) {
    const Slot& slot = program.slot(x.tensor);
    return always_equal(x.shape, y.shape) && always_equal(unbroadcast(x).shape, unbroadcast(y).shape) &&
           (!slot.format ||
            (slot.count == program.slot(y.tensor).count && x.strides == y.strides && x.offset == y.offset));
  };
  return same_form(a.inputs[1], b.inputs[1]) && same_form(a.outputs[0], b.outputs[0]) &&
         std::ranges::equal(a.epilogue.operands, b.epilogue.operands, same_form);
}

/// An operand of the epilogue as a list with an element for each column, if it is the same in all rows.
std::optional<Value> for_columns(const Value& x, const MatmulSize& size) {
  const std::optional<Value> matrix = reshape_view(x, {size.m, size.n});
  return matrix && (size.m == 1 || matrix->strides[0] == 0) ? std::optional(pick(*matrix, 0, 0)) : std::nullopt;
}

/// For each tensor, the live operations that read it.
using Readers = std::multimap<TensorId, const Operation*>;

/// Whether it can be some of the columns of a wider matmul, for all that read it.
bool can_widen(const Program& program, const Operation& operation, const Readers& readers) {
  const MatmulSize size = operation.as<MatMul>()->size();
  const Value& weights = operation.inputs[1];
  const auto is_list = [&](const Value& x) { return !program.slot(x.tensor).format && for_columns(x, size); };
  if (!size.n.is_fixed() || !reshape_view(weights, {size.n, size.k}) ||
      (program.slot(weights.tensor).format && !program.is_whole(weights)) ||
      !std::ranges::all_of(operation.epilogue.operands, is_list))
    return false;
  // Columns that are not whole words would leave those after them unaligned.
  const Value& y = operation.outputs[0];
  const Relocation among_others(slice(dense_view(0, y.type, {size.m, 2 * size.n}), 1, 0, size.n));
  const auto [first, end] = readers.equal_range(y.tensor);
  return size.n % 8 == 0 && std::all_of(first, end, [&](const auto& entry) {
           Operation reader = *entry.second;
           return among_others.move(reader, y.tensor);
         });
}

Sizes with_members(Sizes shape, const Members& members) {
  shape.insert(shape.begin(), std::ssize(members));
  return shape;
}

/// The same operand of every member, in one tensor with a first axis for them.
Value stacked(Program& program, const Members& members, const std::function<Value(const Operation&)>& operand) {
  const Value first = operand(*members[0]);
  Builder b(program);
  if (program.slot(first.tensor).format) {
    Values weights;
    for (const Operation* const member : members) weights.push_back(operand(*member));
    return stacked_blocks(b, weights);
  }
  const Value all = program.add_tensor(first.type, with_members(unbroadcast(first).shape, members));
  for (std::int64_t index = 0; index < std::ssize(members); ++index) {
    b.copy(unbroadcast(operand(*members[index])), pick(all, 0, index));
  }
  return broadcast(all, with_members(first.shape, members));
}

/// Adds one matmul whose batch is the members, and returns the result of each.
Values stack_projections(Program& program, const Members& members) {
  const Operation& first = *members[0];
  MatmulSize size = first.as<MatMul>()->size();
  size.batch = std::ssize(members);
  Operation merged{.primitive = std::make_shared<MatMul>(size),
                   .inputs = {broadcast(first.inputs[0], with_members(first.inputs[0].shape, members)),
                              stacked(program, members, [](const Operation& member) { return member.inputs[1]; })},
                   .epilogue = first.epilogue};
  for (std::size_t index = 0; index < merged.epilogue.operands.size(); ++index) {
    merged.epilogue.operands[index] =
        stacked(program, members, [&](const Operation& member) { return member.epilogue.operands[index]; });
  }
  const Value y = program.add_tensor(first.outputs[0].type, {size.batch, size.m, size.n});
  merged.outputs = {y};
  program.add(std::move(merged));
  return split_along(y, 0, Sizes(members.size(), 1));
}

/// Adds one matmul that has the columns of all members, and returns the result of each.
Values widen_projections(Program& program, const Members& members) {
  Builder b(program);
  const Operation& first = *members[0];
  MatmulSize size = first.as<MatMul>()->size();
  Sizes widths;
  Values weights;
  for (const Operation* const member : members) {
    widths.push_back(member->as<MatMul>()->size().n);
    weights.push_back(b.reshape(member->inputs[1], {widths.back(), size.k}));
  }
  const Value joined = program.slot(weights[0].tensor).format ? joined_blocks(b, weights) : b.concat(weights, 0);
  size.n = joined.size(0);
  Operation merged{
      .primitive = std::make_shared<MatMul>(size), .inputs = {first.inputs[0], joined}, .epilogue = first.epilogue};
  for (std::size_t index = 0; index < merged.epilogue.operands.size(); ++index) {
    Values lists;
    for (const Operation* const member : members)
      lists.push_back(for_columns(member->epilogue.operands[index], member->as<MatMul>()->size()).value());
    merged.epilogue.operands[index] = broadcast(b.concat(lists, 0), {size.m, size.n});
  }
  const Value y = program.add_tensor(first.outputs[0].type, {size.m, size.n});
  merged.outputs = {y};
  program.add(std::move(merged));
  return split_along(y, 1, widths);
}

/// Projections that can be one matmul, in one way or in both.
struct ProjectionGroup {
  Members members;
  bool stacks = true;
  bool widens = true;
};

/// Groups may have a single member.
std::vector<ProjectionGroup> find_groups(const Program& program, std::span<const std::size_t> live,
                                         const Capabilities& capabilities) {
  // A few at most, since their results then live as long as the one that is needed last.
  constexpr std::int64_t most_members = 3;
  std::set<TensorId> outputs;
  for (const Value& y : program.outputs) outputs.insert(y.tensor);
  Readers readers;
  for (const std::size_t index : live)
    program.operation(index).for_each_read(
        [&](const Value& x) { readers.emplace(x.tensor, &program.operation(index)); });
  std::vector<ProjectionGroup> groups;
  std::map<TensorId, std::vector<std::size_t>> open;
  for (const std::size_t index : live) {
    const Operation& operation = program.operation(index);
    if (!is_projection(program, operation) || outputs.contains(operation.outputs[0].tensor)) continue;
    const DeviceTensor weights{.count = operation.inputs[1].count().upper_bound(),
                               .format = program.slot(operation.inputs[1].tensor).format};
    const DeviceTensor result{.count = operation.outputs[0].count().upper_bound()};
    if (most_members * std::max(weights.bytes(), result.bytes()) > page_bytes(capabilities)) continue;
    const bool widens = can_widen(program, operation, readers);
    const auto stacks_on = [&](const ProjectionGroup& group) {
      return group.stacks && can_stack(program, *group.members[0], operation);
    };
    std::vector<std::size_t>& candidates = open[operation.inputs[0].tensor];
    auto found = std::ranges::find_if(candidates, [&](std::size_t candidate) {
      const ProjectionGroup& group = groups[candidate];
      return are_alike(program, *group.members[0], operation) && ((group.widens && widens) || stacks_on(group));
    });
    if (found == candidates.end()) {
      found = candidates.insert(found, groups.size());
      groups.emplace_back();
    }
    ProjectionGroup& group = groups[*found];
    group.members.push_back(&operation);
    group.stacks = stacks_on(group);
    group.widens = group.widens && widens;
    if (std::ssize(group.members) == most_members) candidates.erase(found);
  }
  return groups;
}

}  // namespace

void merge_projections(Program& program, const Capabilities& capabilities) {
  std::vector<std::size_t> live = program.live_operations();
  std::map<TensorId, Relocation> moved;
  for (const auto& [members, stacks, widens] : find_groups(program, live, capabilities)) {
    if (members.size() < 2) continue;
    const Values results = stacks ? stack_projections(program, members) : widen_projections(program, members);
    live.push_back(program.slot(results[0].tensor).producers[0]);
    for (std::size_t index = 0; index < members.size(); ++index) {
      add_sources(program.operation(live.back()), *members[index]);
      moved.emplace(members[index]->outputs[0].tensor, results[index]);
    }
  }
  for (const std::size_t index : live) {
    Operation& operation = program.operation(index);
    if (moved.contains(operation.outputs[0].tensor)) continue;
    for (const Value& x : operation.reads()) {
      const auto found = moved.find(x.tensor);
      if (found != moved.end() && !found->second.move(operation, x.tensor)) fail("a merged projection cannot be read");
    }
  }
  for (const auto& [tensor, relocation] : moved) relocation.move_observed(program, tensor);
}

}  // namespace hekla

#include <algorithm>
#include <map>
#include <set>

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

/// Whether neither is quantized, or else both are the same view of equally many blocks of one format.
bool have_same_format(const Program& program, const Value& x, const Value& y) {
  const Slot& a = program.slot(x.tensor);
  const Slot& b = program.slot(y.tensor);
  if (!a.format || !b.format) return a.format == b.format;
  return *a.format == *b.format && a.count == b.count && x.strides == y.strides && x.offset == y.offset;
}

bool are_alike(const Program& program, const Operation& a, const Operation& b) {
  const auto same_form = [&](const Value& x, const Value& y) {
    return x.type == y.type && always_equal(x.shape, y.shape) &&
           always_equal(unbroadcast(x).shape, unbroadcast(y).shape) && have_same_format(program, x, y);
  };
  return same_elements(a.inputs[0], b.inputs[0]) && same_form(a.inputs[1], b.inputs[1]) &&
         same_form(a.outputs[0], b.outputs[0]) &&
         std::ranges::equal(a.epilogue.operands, b.epilogue.operands, same_form) &&
         a.epilogue.signature() == b.epilogue.signature();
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

/// Adds one matmul whose batch is the members, and returns its result.
Value merge(Program& program, const Members& members) {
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
  for (const Operation* const member : members) add_sources(merged, *member);
  const Value& own = first.outputs[0];
  Value y = program.add_tensor(own.type, {size.batch, size.m, size.n});
  merged.outputs = {y};
  program.add(std::move(merged));
  return y;
}

/// The projections that can be one matmul, in groups that may have a single member.
std::vector<Members> find_groups(const Program& program, std::span<const std::size_t> live,
                                 const Capabilities& capabilities) {
  // A few at most, since their results then live as long as the one that is needed last.
  constexpr std::int64_t most_members = 3;
  std::set<TensorId> outputs;
  for (const Value& y : program.outputs) outputs.insert(y.tensor);
  std::vector<Members> groups;
  std::map<TensorId, std::vector<std::size_t>> open;
  for (const std::size_t index : live) {
    const Operation& operation = program.operation(index);
    if (!is_projection(program, operation) || outputs.contains(operation.outputs[0].tensor)) continue;
    const std::uint64_t largest =
        std::max(operation.inputs[1].count().upper_bound(), operation.outputs[0].count().upper_bound());
    if (most_members * largest * sizeof(float) > page_bytes(capabilities)) continue;
    std::vector<std::size_t>& candidates = open[operation.inputs[0].tensor];
    auto found = std::ranges::find_if(
        candidates, [&](std::size_t group) { return are_alike(program, *groups[group][0], operation); });
    if (found == candidates.end()) {
      found = candidates.insert(found, groups.size());
      groups.emplace_back();
    }
    groups[*found].push_back(&operation);
    if (std::ssize(groups[*found]) == most_members) candidates.erase(found);
  }
  return groups;
}

}  // namespace

void merge_projections(Program& program, const Capabilities& capabilities) {
  std::vector<std::size_t> live = program.live_operations();
  std::map<TensorId, Value> moved;
  for (const Members& members : find_groups(program, live, capabilities)) {
    if (members.size() < 2) continue;
    const Value y = merge(program, members);
    live.push_back(program.slot(y.tensor).producers[0]);
    for (std::int64_t index = 0; index < std::ssize(members); ++index) {
      moved[members[index]->outputs[0].tensor] = pick(y, 0, index);
    }
  }
  const auto follow = [&](Value& x) {
    const auto found = moved.find(x.tensor);
    if (found == moved.end()) return;
    x.tensor = found->second.tensor;
    x.offset += found->second.offset;
  };
  for (const std::size_t index : live) {
    std::ranges::for_each(program.operation(index).inputs, follow);
    std::ranges::for_each(program.operation(index).epilogue.operands, follow);
  }
  if (program.observed) {
    for (auto& [name, x] : *program.observed) follow(x);
  }
}

}  // namespace hekla

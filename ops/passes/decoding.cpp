#include <algorithm>
#include <map>

#include "ops/elementwise/elementwise.hpp"
#include "ops/passes/match.hpp"
#include "ops/passes/passes.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {
namespace {

/// Makes the operation that writes all of `x` a `Decoding`, and likewise those behind it. False, with some perhaps
/// changed, unless they only compute with or repeat weights. `before` gets what is needed to undo it.
bool make_decoding(Program& program, const Value& x, std::map<std::size_t, Operation>& before) {
  const Slot& slot = program.slot(x.tensor);
  if (slot.folded) return true;
  const auto is_output = [&](const Value& y) { return y.tensor == x.tensor; };
  if (program.producer(x) == nullptr || std::ranges::any_of(program.outputs, is_output)) return false;
  Operation& operation = program.operation(slot.producers[0]);
  if (operation.as<Decoding>() != nullptr) return true;
  before.emplace(slot.producers[0], operation);
  if (operation.as<Raster>() != nullptr) {
    // The copied elements are what its epilogue knows as the result.
    Expression& expression = operation.epilogue;
    if (expression.terms.empty()) expression.add({.function = Function::result, .type = x.type});
    const auto result = std::ranges::find(expression.terms, Function::result, &Term::function);
    *result = {.function = Function::operand, .type = result->type, .operand = expression.operands.size()};
    expression.operands.push_back(operation.inputs[0]);
    operation.inputs.clear();
  } else if (operation.as<Elementwise>() == nullptr) {
    return false;
  }
  operation.primitive = std::make_shared<Decoding>();
  return std::ranges::all_of(operation.epilogue.operands,
                             [&](const Value& operand) { return make_decoding(program, operand, before); });
}

}  // namespace

void decode_quantized_weights(Program& program, const Capabilities& capabilities) {
  const std::vector<std::size_t> live = program.live_operations();
  std::multimap<TensorId, std::size_t> readers;
  std::vector<Value> widened;
  for (const std::size_t index : live) {
    const Operation& operation = program.operation(index);
    const Value& y = operation.outputs[0];
    operation.for_each_read([&](const Value& x) {
      const Slot& slot = program.slot(x.tensor);
      if (slot.constant && !slot.folded) readers.emplace(x.tensor, index);
      if (slot.folded && is_quantized(x.type) && slot.count >= y.count() && program.slot(y.tensor).constant) {
        widened.push_back(y);
      }
    });
  }
  for (const Value& y : widened) {
    std::map<std::size_t, Operation> before;
    const auto readers_fit = [&](const auto& changed) {
      const auto [first, last] = readers.equal_range(changed.second.outputs[0].tensor);
      return std::all_of(first, last, [&](const auto& reader) {
        return fits_bindings(program, program.operation(reader.second), capabilities);
      });
    };
    if (make_decoding(program, y, before) && std::ranges::all_of(before, readers_fit)) continue;
    for (auto& [index, operation] : before) program.operation(index) = std::move(operation);
  }
}

}  // namespace hekla

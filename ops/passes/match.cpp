#include "ops/passes/match.hpp"

#include <algorithm>

#include "backend/base/fail.hpp"
#include "ops/elementwise/elementwise.hpp"

namespace hekla {

std::optional<Application> application_of(const Operation* operation) {
  if (operation == nullptr || operation->as<Elementwise>() == nullptr) return std::nullopt;
  const Expression& expression = operation->epilogue;
  const Term& last = expression.terms.back();
  if (!is_float(last.type) || last.arguments.size() > 2 || last.arguments.size() + 1 != expression.terms.size()) {
    return std::nullopt;
  }
  const auto argument = [&](std::size_t index) {
    const Term& term = expression.terms[index];
    return term.function == Function::operand ? Argument{.value = expression.operands[term.operand]}
                                              : Argument{.number = term.real};
  };
  return Application{last.function, argument(last.arguments.front()), argument(last.arguments.back())};
}

const Operation* whole_producer(const Program& program, const std::optional<Value>& x) {
  return x && program.is_whole(*x) ? program.producer(*x) : nullptr;
}

bool fits_bindings(const Program& program, const Operation& operation, const Capabilities& capabilities) {
  std::vector<TensorId> tensors;
  tensors.reserve(operation.outputs.size() + operation.inputs.size() + operation.epilogue.operands.size());
  for (const Value& y : operation.outputs) tensors.push_back(y.tensor);
  operation.for_each_read([&](const Value& x) {
    if (std::ranges::count(tensors, x.tensor) == 0) tensors.push_back(x.tensor);
  });
  std::uint64_t bindings = operation.primitive->takes_extra_binding() ? 1 : 0;
  for (const TensorId tensor : tensors) {
    const Slot& slot = program.slot(tensor);
    // Storage is not chosen yet, and a float may be stored wider than its type.
    const DeviceTensor widest{.storage = is_float(slot.type) && size_of(slot.type) < 4 ? DataType::float32 : slot.type,
                              .count = slot.count.upper_bound(),
                              .format = slot.format};
    bindings += divide_up(widest.padded_bytes(), page_bytes(capabilities));
  }
  return bindings <= capabilities.storage_buffers;
}

void add_sources(Operation& operation, const Operation& other) {
  for (const Node* const source : other.sources) {
    if (std::ranges::count(operation.sources, source) == 0) operation.sources.push_back(source);
  }
}

std::vector<Tensor> PassPrimitive::evaluate(const Operation& /*operation*/, std::span<const Tensor> /*inputs*/) const {
  fail("{} runs only on a device", describe());
}

}  // namespace hekla

#include <algorithm>

#include "ops/attention/attention.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/passes/passes.hpp"

namespace hekla {
namespace {

bool compute_the_same(const Program& program, const Operation& a, const Operation& b) {
  // Each rule has made its own list of the keys' positions.
  const auto same_operand = [&](const Value& x, Value y) {
    const auto is_given = [&](const Value& z) { return program.slot(z.tensor).data.has_value(); };
    if (is_given(x) && is_given(y) && program.identity(x.tensor) == program.identity(y.tensor)) y.tensor = x.tensor;
    return same_elements(x, y);
  };
  return always_equal(a.outputs[0].count(), b.outputs[0].count()) && a.epilogue.signature() == b.epilogue.signature() &&
         std::ranges::equal(a.epilogue.operands, b.epilogue.operands, same_operand);
}

}  // namespace

void share_attention_biases(Program& program, const Capabilities& /*capabilities*/) {
  const Operation* earlier = nullptr;
  for (const std::size_t index : program.live_operations()) {
    Operation& operation = program.operation(index);
    const auto* const attention = operation.as<Attention>();
    if (attention == nullptr || !attention->operands_of(operation).bias) continue;
    Value& bias = operation.inputs.back();
    const Operation* const own = program.producer(bias);
    if (own == nullptr || own->as<Elementwise>() == nullptr) continue;
    if (earlier != nullptr && compute_the_same(program, *earlier, *own)) {
      bias.tensor = earlier->outputs[0].tensor;
    } else {
      earlier = own;
    }
  }
}

}  // namespace hekla

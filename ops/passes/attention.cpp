#include "ops/attention/attention.hpp"

#include <algorithm>

#include "ops/normalize/softmax.hpp"
#include "ops/passes/passes.hpp"
#include "ops/product/product.hpp"
#include "ops/regroup.hpp"

namespace hekla {
namespace {

/// What a term of a softmax's epilogue is.
enum class Role : std::uint8_t { weights, undefined, zero, guarded, other };

/// Attention takes an epilogue that only changes the type, and perhaps replaces NaN with zero, as PyTorch's does.
Role role_of(const Expression& epilogue) {
  std::vector<Role> roles;
  for (const Term& term : epilogue.terms) {
    std::vector<Role> given;
    given.reserve(term.arguments.size());
    for (const std::size_t argument : term.arguments) given.push_back(roles[argument]);
    Role role = Role::other;
    if (term.function == Function::result) role = Role::weights;
    if (term.function == Function::literal && is_float(term.type) && term.real == 0) role = Role::zero;
    if (term.function == Function::cast && is_float(term.type) && given[0] != Role::undefined) role = given[0];
    if (term.function == Function::is_nan && given[0] == Role::weights) role = Role::undefined;
    if (term.function == Function::select && given == std::vector{Role::undefined, Role::zero, Role::weights}) {
      role = Role::guarded;
    }
    roles.push_back(role);
  }
  return roles.empty() ? Role::weights : roles.back();
}

/// The operation that can take the place of the second product.
std::optional<Operation> match(const Program& program, std::span<const int> uses, const Operation& mixing,
                               const Capabilities& capabilities) {
  const auto behind = [&](const Operation& operation) {
    const Value& x = operation.inputs[0];
    return uses[x.tensor] == 1 && !program.slot(x.tensor).constant ? whole_producer(program, x) : nullptr;
  };
  const Operation* const weighing = mixing.as<MatMul>() == nullptr ? nullptr : behind(mixing);
  if (weighing == nullptr || weighing->as<Softmax>() == nullptr) return std::nullopt;
  const Operation* const scoring = behind(*weighing);
  if (scoring == nullptr || scoring->as<MatMul>() == nullptr || !is_float(scoring->inputs[0].type)) return std::nullopt;

  const MatmulSize first = scoring->as<MatMul>()->size();
  const MatmulSize second = mixing.as<MatMul>()->size();
  const Softmax& softmax = *weighing->as<Softmax>();
  const Role role = role_of(weighing->epilogue);
  const AttentionSize size{first.batch, first.m, first.n, first.k, second.n};
  if (second.batch != first.batch || second.k != first.n || softmax.columns() != first.n ||
      softmax.kind() == SoftmaxKind::logarithm || (role != Role::weights && role != Role::guarded) ||
      !Attention::fits(size, capabilities)) {
    return std::nullopt;
  }
  const std::optional<Value> values = regrouped(mixing.inputs[1], {size.batch, size.width, size.keys}, {0, 2, 1});
  if (!values) return std::nullopt;

  Operation fused{.primitive = std::make_shared<Attention>(size, scoring->epilogue, role == Role::guarded,
                                                           softmax.kind() == SoftmaxKind::masked),
                  .inputs = {scoring->inputs[0], scoring->inputs[1], *values},
                  .outputs = mixing.outputs,
                  .epilogue = mixing.epilogue};
  std::ranges::copy(scoring->epilogue.operands, std::back_inserter(fused.inputs));
  for (const Operation* const part : {scoring, weighing, &mixing}) add_sources(fused, *part);
  return fits_bindings(program, fused, capabilities) ? std::optional(fused) : std::nullopt;
}

}  // namespace

void fuse_attention(Program& program, const Capabilities& capabilities) {
  const std::vector<int> uses = program.use_counts();
  for (const std::size_t index : program.live_operations()) {
    std::optional<Operation> fused = match(program, uses, program.operation(index), capabilities);
    if (fused) program.operation(index) = *std::move(fused);
  }
}

}  // namespace hekla

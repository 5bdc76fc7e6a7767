#include "ops/attention/attention.hpp"

#include <algorithm>

#include "ops/matmul/matmul.hpp"
#include "ops/normalize/softmax.hpp"
#include "ops/passes/masks.hpp"
#include "ops/passes/match.hpp"
#include "ops/passes/passes.hpp"
#include "ops/raster/raster.hpp"
#include "ops/regroup.hpp"

namespace hekla {
namespace {

/// What a term of a softmax's epilogue is.
enum class Role : std::uint8_t { weights, undefined, zero, guarded, other };

/// Attention can absorb a softmax's epilogue that only changes the type, and perhaps replaces NaN with zero, as
/// PyTorch's does.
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

/// How many neighbouring matrices of `x` are the same one, as where a model repeats its key-value heads.
std::int64_t repeats_of(const Value& x, const Size& batch, const Size& elements) {
  const auto axes = runs_by_axis(x, {batch, elements});
  if (!axes || axes->front().empty()) return 1;
  const Run& last = axes->front().back();
  return last.size.is_fixed() && always_equal(last.stride, 0) ? std::int64_t{last.size} : 1;
}

/// One of each `group` equal matrices.
Value without_repeats(const Value& x, const AttentionSize& size, std::int64_t columns) {
  if (size.group == 1) return x;
  // The group becomes the first axis, and is a single run.
  return pick(regrouped(x, {size.batch, size.group, size.keys, columns}, {1, 0, 2, 3}).value(), 0, 0);
}

/// The operation that can take the place of the second matmul.
std::optional<Operation> match(const Program& program, std::span<const int> uses, const Operation& mixing,
                               const Capabilities& capabilities, DiagonalBounds& bounds) {
  const auto behind = [&](const Operation& operation) {
    const Value& x = operation.inputs[0];
    return uses[x.tensor] == 1 && !program.slot(x.tensor).constant ? whole_producer(program, x) : nullptr;
  };
  // The three steps are scoring = Q·Kᵀ, weighing = softmax(scoring) and mixing = weighing·V.
  const Operation* const weighing = mixing.as<MatMul>() == nullptr ? nullptr : behind(mixing);
  if (weighing == nullptr || weighing->as<Softmax>() == nullptr) return std::nullopt;
  const Operation* const scoring = behind(*weighing);
  if (scoring == nullptr || scoring->as<MatMul>() == nullptr || !is_float(scoring->inputs[0].type)) return std::nullopt;

  const MatmulSize first = scoring->as<MatMul>()->size();
  const MatmulSize second = mixing.as<MatMul>()->size();
  const Softmax& softmax = *weighing->as<Softmax>();
  const Role role = role_of(weighing->epilogue);
  if (second.batch != first.batch || second.k != first.n || !softmax.layout().is_plain() ||
      softmax.layout().length != first.n || softmax.kind() == SoftmaxKind::logarithm ||
      (role != Role::weights && role != Role::guarded)) {
    return std::nullopt;
  }
  const std::optional<Value> keys = regrouped(scoring->inputs[1], {first.batch, first.n, first.k}, {0, 1, 2});
  const std::optional<Value> values = regrouped(mixing.inputs[1], {first.batch, second.n, first.n}, {0, 2, 1});
  if (!keys || !values) return std::nullopt;
  std::int64_t group = repeats_of(*keys, first.batch, first.n * first.k);
  if (repeats_of(*values, first.batch, first.n * second.n) != group) group = 1;
  const AttentionSize size{first.batch / group, 1, group, first.m, first.n, first.k, second.n};

  RecognizedScores scores{.function = scoring->epilogue};
  if (softmax.kind() == SoftmaxKind::plain) scores.empty_rows = EmptyRows::undefined;
  if (role == Role::guarded) scores.empty_rows = EmptyRows::zero_like_undefined;
  const AttentionOptions options = recover_structure(bounds, size, scores);
  const auto primitive = std::make_shared<Attention>(size, options, scores);
  Operation fused{.primitive = primitive,
                  .inputs = {scoring->inputs[0], without_repeats(*keys, size, size.head_size),
                             without_repeats(*values, size, size.value_head_size)},
                  .outputs = mixing.outputs,
                  .epilogue = mixing.epilogue};
  std::ranges::copy(scores.function.operands, std::back_inserter(fused.inputs));
  for (const Operation* const part : {scoring, weighing, &mixing}) add_sources(fused, *part);
  const bool runs = primitive->has_kernel(fused, capabilities) && fits_bindings(program, fused, capabilities);
  return runs ? std::optional(fused) : std::nullopt;
}

}  // namespace

void expand_attention(Program& program, const Capabilities& capabilities) {
  for (const std::size_t index : program.live_operations()) {
    Operation& operation = program.operation(index);
    const auto* const primitive = operation.as<Attention>();
    if (primitive == nullptr) continue;
    if (primitive->has_kernel(operation, capabilities) && fits_bindings(program, operation, capabilities)) continue;
    Builder b(program);
    const std::size_t first_new = program.operation_count();
    const Value result = written_out_attention(b, primitive->operands_of(operation), primitive->options()).result;
    for (std::size_t step = first_new; step < program.operation_count(); ++step) {
      program.operation(step).sources = operation.sources;
    }
    operation.inputs = {result};
    operation.primitive = std::make_shared<Raster>();
  }
}

void fuse_attention(Program& program, const Capabilities& capabilities) {
  DiagonalBounds bounds(program);
  const std::vector<int> uses = program.use_counts();
  for (const std::size_t index : program.live_operations()) {
    std::optional<Operation> fused = match(program, uses, program.operation(index), capabilities, bounds);
    if (fused) program.operation(index) = *std::move(fused);
  }
}

}  // namespace hekla

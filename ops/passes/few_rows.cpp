#include "ops/passes/few_rows.hpp"

#include <algorithm>

#include "ops/matmul/gemv_rows.hpp"
#include "ops/matmul/gemv_tiles.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/normalize/normalize.hpp"
#include "ops/passes/passes.hpp"

namespace hekla {
namespace {

/// Past so many rows, the arithmetic of a scalar kernel takes longer than reading the weights.
constexpr std::int64_t most_scalar_rows = 4;

/// An operation as `GemvRows` would do it.
struct FewRows {
  GemvRows::Form form;
  GemvRows::Operands operands;
};

std::optional<FewRows> few_rows_of(const Program& program, const Operation& operation,
                                   const Capabilities& capabilities) {
  if (const auto* const gemv = operation.as<GemvRows>()) return FewRows{gemv->form(), gemv->operands_of(operation)};
  const auto* const matmul = operation.as<MatMul>();
  if (matmul == nullptr || !capabilities.trusts("gemv_rows.comp")) return std::nullopt;
  const Value& weights = operation.inputs[1];
  const Slot& slot = program.slot(weights.tensor);
  // Without spans, decoding takes so long that more rows hardly add to it.
  std::int64_t most_rows = slot.format && !capabilities.half_matrix() ? 16 : most_scalar_rows;
  if (capabilities.unrolls && has_spans(weights, slot.format.get(), capabilities)) most_rows = 32;
  const MatmulSize& size = matmul->size();
  const bool suits = is_float(weights.type) && weights.type != DataType::float64 && slot.is_folded() &&
                     is_fixed(unbroadcast(weights)) && size.m.upper_bound() <= most_rows &&
                     always_multiple(size.k, 8) && always_equal(weights.strides.back(), 1);
  return suits ? std::optional(FewRows{{.size = size}, {operation.inputs[0], weights}}) : std::nullopt;
}

constexpr int on_result = 1;
constexpr int on_operand = 2;

/// For each term, a mask of `on_result` and `on_operand` that says what it depends on.
std::vector<int> dependencies(const Expression& expression) {
  std::vector<int> all;
  for (const Term& term : expression.terms) {
    int own = term.function == Function::result ? on_result : 0;
    if (term.function == Function::operand) own = on_operand;
    for (const std::size_t argument : term.arguments) own |= all[argument];
    all.push_back(own);
  }
  return all;
}

/// The term `last` of an expression, as a function of the one leaf that it depends on.
Expression function_up_to(const Expression& expression, std::size_t last) {
  Expression function{.terms = expression.terms};
  function.terms.resize(last + 1);
  for (Term& term : function.terms) {
    if (term.function == Function::operand) term.function = Function::result;
  }
  return function;
}

/// The epilogue as a function of the result times one of its only operand.
std::optional<GemvRows::Gate> gate_of(const Expression& epilogue) {
  if (epilogue.operands.size() != 1) return std::nullopt;
  const Term& last = epilogue.terms.back();
  if (last.function != Function::mul || !is_float(last.type) || last.type == DataType::float64) return std::nullopt;
  const std::vector<int> on = dependencies(epilogue);
  std::size_t first = last.arguments[0];
  std::size_t second = last.arguments[1];
  if (on[first] == on_operand) std::swap(first, second);
  if (on[first] != on_result || on[second] != on_operand) return std::nullopt;
  return GemvRows::Gate{function_up_to(epilogue, first), function_up_to(epilogue, second)};
}

/// Whether an epilogue, apart from casts between floats, multiplies the result by its operand or does nothing.
bool only_scales(const Expression& epilogue) {
  const std::vector<int> on = dependencies(epilogue);
  const auto is_allowed = [&](const Term& term) {
    if (!is_float(term.type) || term.type == DataType::float64) return false;
    if (term.function == Function::mul) return on[term.arguments[0]] + on[term.arguments[1]] == on_result + on_operand;
    return term.function == Function::result || term.function == Function::operand || term.function == Function::cast;
  };
  return epilogue.operands.size() <= 1 && std::ranges::all_of(epilogue.terms, is_allowed) &&
         std::ranges::count(epilogue.terms, Function::mul, &Term::function) == std::ssize(epilogue.operands);
}

/// The operation that makes the tensor of `x`, if that is an RMS norm of plain rows of `length`.
const Operation* rms_norm_behind(const Program& program, const Value& x, Size length) {
  const Operation* const producer = program.producer(x);
  const Normalize* const norm = producer == nullptr ? nullptr : producer->as<Normalize>();
  const bool suits = norm != nullptr && !norm->is_centred() && norm->layout().is_plain() &&
                     always_equal(norm->layout().length, length);
  return suits ? producer : nullptr;
}

class RowsFuser {
 public:
  RowsFuser(Program& program, const Capabilities& capabilities) : program_(program), capabilities_(capabilities) {}

  void take_in_gate(Operation& operation) {
    std::optional<FewRows> own = few_rows_of(program_, operation, capabilities_);
    if (own) own->form.gate = gate_of(operation.epilogue);
    if (!own || !own->form.gate) return;
    if (uses_.empty()) uses_ = program_.use_counts();
    const Value& x = operation.epilogue.operands[0];
    const Operation* const producer = uses_[x.tensor] == 1 ? whole_producer(program_, x) : nullptr;
    if (producer == nullptr || !producer->epilogue.terms.empty()) return;
    const std::optional<FewRows> other = few_rows_of(program_, *producer, capabilities_);
    if (!other || other->form.gate || !are_twins(*own, *other)) return;
    own->operands.second = other->operands.right;
    replace(operation, *own, {}, *producer);
  }

  void take_in_norm(Operation& operation) {
    std::optional<FewRows> own = few_rows_of(program_, operation, capabilities_);
    // Every workgroup repeats the norm, which on cooperative matrices would be most of the work for many rows.
    if (!own || (capabilities_.half_matrix() && own->form.size.m.upper_bound() > most_scalar_rows)) return;
    Value& left = own->operands.left;
    const Size k = own->form.size.k;
    const std::optional<ScaledNorm> norm = scaled_norm_behind(program_, left, k);
    if (!norm || !shows_whole_rows(left, k) || !is_contiguous(norm->operation->inputs[0])) return;
    const Value& source = norm->operation->inputs[0];
    left.tensor = source.tensor;
    left.type = source.type;
    left.offset += source.offset;
    own->operands.gains = norm->gains;
    own->form.epsilon = norm->epsilon;
    replace(operation, *own, operation.epilogue, *norm->operation);
  }

  void take_in_branch(std::size_t index) {
    // Every workgroup repeats the norm, which for the many columns of a vocabulary costs more than a dispatch.
    constexpr std::int64_t most_widening = 8;
    Operation& operation = program_.operation(index);
    if (operation.as<GemvRows>() == nullptr) return;
    FewRows own = few_rows_of(program_, operation, capabilities_).value();
    const auto [batch, m, n, k] = own.form.size;
    const Value stream = own.operands.left;
    const Operation* const norm = rms_norm_behind(program_, stream, k);
    if (norm == nullptr || !always_equal(m, 1) || !always_equal(program_.slot(stream.tensor).count, k) ||
        !shows_whole_rows(stream, k) || (batch * n).upper_bound() > most_widening * k.upper_bound()) {
      return;
    }
    own.operands.left = norm->inputs[0];
    own.form.branch = {norm->as<Normalize>()->epsilon(), norm->epilogue};
    Operation with_stream = operation;
    with_stream.outputs.push_back(norm->outputs[0]);
    if (!replace(with_stream, own, operation.epilogue, *norm)) return;
    operation = std::move(with_stream);
    program_.slot(stream.tensor).producers = {index};
  }

  void take_quantized(Operation& operation) {
    const std::optional<FewRows> own = few_rows_of(program_, operation, capabilities_);
    if (own && program_.slot(own->operands.right.tensor).format)
      replace(operation, *own, operation.epilogue, operation);
  }

 private:
  static bool are_twins(const FewRows& a, const FewRows& b) {
    const auto sizes = [](const FewRows& x) {
      return Sizes{x.form.size.batch, x.form.size.m, x.form.size.n, x.operands.right.count()};
    };
    return always_equal(sizes(a), sizes(b)) && same_elements(a.operands.left, b.operands.left) &&
           a.form.has_experts == b.form.has_experts &&
           (!a.operands.experts || same_elements(*a.operands.experts, b.operands.experts.value()));
  }

  static bool shows_whole_rows(const Value& x, Size k) {
    for (std::int64_t axis = 0; axis + 1 < x.rank(); ++axis) {
      if (!always_equal(x.shape[axis], 1) && !always_multiple(x.strides[axis], k)) return false;
    }
    return always_equal(x.shape.back(), k) && always_equal(x.strides.back(), 1) && always_multiple(x.offset, k);
  }

  /// False, with nothing done, if the device has too few bindings.
  bool replace(Operation& operation, const FewRows& rows, const Expression& epilogue, const Operation& absorbed) {
    Operation fused{.outputs = operation.outputs, .epilogue = epilogue, .sources = absorbed.sources};
    GemvRows::assign(fused, rows.form, rows.operands);
    add_sources(fused, operation);
    const bool fits = fits_bindings(program_, fused, capabilities_);
    if (fits) operation = std::move(fused);
    return fits;
  }

  Program& program_;
  const Capabilities& capabilities_;
  std::vector<int> uses_;
};

}  // namespace

std::optional<ScaledNorm> scaled_norm_behind(const Program& program, const Value& x, Size length) {
  const Operation* const producer = rms_norm_behind(program, x, length);
  if (producer == nullptr || !only_scales(producer->epilogue)) return std::nullopt;
  ScaledNorm norm{.operation = producer, .epsilon = producer->as<Normalize>()->epsilon()};
  for (const Value& factors : producer->epilogue.operands) {
    const std::optional<Value> rows = reshape_view(factors, {factors.count() / length, length});
    if (!rows || !always_equal(unbroadcast(*rows).size(0), 1)) return std::nullopt;
    norm.gains = pick(*rows, 0, 0);
  }
  return norm;
}

void fuse_branch_norms(Program& program, const Capabilities& capabilities) {
  RowsFuser fuser(program, capabilities);
  for (const std::size_t index : program.live_operations()) fuser.take_in_branch(index);
}

void fuse_few_rows(Program& program, const Capabilities& capabilities) {
  RowsFuser fuser(program, capabilities);
  const std::vector<std::size_t> live = program.live_operations();
  for (const std::size_t index : live) fuser.take_in_gate(program.operation(index));
  for (const std::size_t index : live) {
    fuser.take_in_norm(program.operation(index));
    fuser.take_quantized(program.operation(index));
  }
}

}  // namespace hekla

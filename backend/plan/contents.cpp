#include "backend/plan/contents.hpp"

#include <algorithm>
#include <cmath>

#include "backend/execution/host_tensor.hpp"
#include "backend/execution/loop_edge.hpp"

namespace hekla {
namespace {

constexpr double least_normal_half = 0x1p-14;

bool is_huge(double value) { return std::isfinite(value) && std::abs(value) > half_limit; }

bool holds_huge(std::span<const float> rest) {
  // Every plan asks this of every bias, so it goes in blocks without a branch, which the compiler can vectorize.
  constexpr std::size_t block = 32;
  for (; rest.size() >= block; rest = rest.subspan(block)) {
    int large = 0;
    for (std::size_t index = 0; index < block; ++index) large |= std::abs(rest[index]) > float{half_limit} ? 1 : 0;
    if (large != 0) break;
  }
  return std::ranges::any_of(rest, is_huge);
}

/// Of a large constant only the ends are searched, which is where a mask shows.
bool holds_huge(const Tensor& tensor) {
  if (tensor.type() == DataType::float16) return false;
  if (tensor.type() != DataType::float32) {
    return tensor.bytes().size() <= small_constant * size_of(tensor.type()) &&
           std::ranges::any_of(reals_of(tensor), is_huge);
  }
  const std::span<const float> all = tensor.values<float>();
  if (std::ssize(all) <= small_constant) return holds_huge(all);
  return holds_huge(all.first(small_constant / 2)) || holds_huge(all.last(small_constant / 2));
}

Contents literal_contents(const Term& term) {
  const double size = std::abs(term.real);
  if (is_huge(size)) return {.range = Magnitude::extreme};
  if (size > 0 && size < least_normal_half) return {.range = Magnitude::scale};
  return {.range = size <= 1 ? Magnitude::bounded : Magnitude::ordinary};
}

bool is_same_term(const Expression& expression, std::size_t first, std::size_t second) {
  const Term& a = expression.terms[first];
  const Term& b = expression.terms[second];
  return first == second || (a.function == Function::operand && b.function == a.function && a.operand == b.operand);
}

Magnitude range_of_square(const Contents& x) {
  return x.varies && x.range > Magnitude::bounded ? Magnitude::extreme : x.range;
}

/// A factor that varies takes away what the other was kept for: an activation times the reciprocal of its norm is
/// ordinary again.
Magnitude range_of_product(const Contents& a, const Contents& b) {
  const auto [low, high] = std::minmax(a, b, [](const Contents& x, const Contents& y) { return x.range < y.range; });
  if (low.range != Magnitude::ordinary || !low.varies || !high.varies) return high.range;
  if (high.range == Magnitude::extreme) return low.activation ? Magnitude::scale : Magnitude::extreme;
  return Magnitude::ordinary;
}

Magnitude range_of_quotient(const Contents& a, const Contents& b) {
  if (b.range < Magnitude::scale) return std::max(a.range, Magnitude::ordinary);
  return a.varies && b.varies ? Magnitude::ordinary : std::max(a.range, Magnitude::scale);
}

Magnitude range_of_power(const Contents& base, const Term& exponent) {
  if (exponent.function != Function::literal || exponent.real < 0) return Magnitude::scale;
  if (exponent.real > 1) return range_of_square(base);
  return std::min(base.range, Magnitude::scale);
}

Contents after_cast(Contents x, DataType from, DataType to) {
  if (bits_of(from) <= 8) {
    x.position = false;
    x.range = from == DataType::boolean ? Magnitude::bounded : Magnitude::ordinary;
  } else if (!is_float(from)) {
    x.range = Magnitude::scale;
  } else if (!is_float(to)) {
    x.position = x.varies && bits_of(to) > 16;
  }
  x.cast_up = x.cast_up || (x.varies && is_float(from) && bits_of(from) == 16);
  return x;
}

/// The contents of a term with arguments, from those of the terms before it.
Contents contents_of(const Expression& expression, const Term& term, std::span<const Contents> earlier) {
  const auto source = [&](std::size_t index) -> const Term& { return expression.terms[term.arguments[index]]; };
  const auto given = [&](std::size_t index) {
    Contents x = earlier[term.arguments[index]];
    if (x.range == Magnitude::total && term.function != Function::cast) x.range = Magnitude::scale;
    return x;
  };
  Contents made;
  bool mixed = false;
  for (std::size_t index = 0; index < term.arguments.size(); ++index) {
    const Contents x = given(index);
    // A bound that is far out, as a Clip's default is, never becomes the result.
    const bool is_far_bound = (term.function == Function::min && source(index).real > half_limit) ||
                              (term.function == Function::max && source(index).real < -half_limit);
    if (is_far_bound) continue;
    mixed = mixed || (x.activation && !x.position && source(index).type != DataType::boolean);
    made.include(x);
  }
  made.position = made.position && !mixed;
  const auto ending_positions = [&](Magnitude range) {
    made.position = false;
    made.range = range;
  };
  switch (term.function) {
    case Function::quantize:
    case Function::cast: made = after_cast(made, source(0).type, term.type); break;
    case Function::sin:
    case Function::cos:
    case Function::atan:
    case Function::tanh:
    case Function::sigmoid:
    case Function::erf: ending_positions(Magnitude::bounded); break;
    case Function::log1p:
    case Function::log: ending_positions(Magnitude::ordinary); break;
    case Function::expm1:
    case Function::exp: ending_positions(Magnitude::scale); break;
    case Function::sqrt: made.range = std::min(made.range, Magnitude::scale); break;
    case Function::pow: made.range = range_of_power(given(0), source(1)); break;
    case Function::div: made.range = range_of_quotient(given(0), given(1)); break;
    case Function::mul:
      made.range = is_same_term(expression, term.arguments[0], term.arguments[1])
                       ? range_of_square(given(0))
                       : range_of_product(given(0), given(1));
      break;
    case Function::add:
    case Function::sub: made.range = std::max(made.range, Magnitude::ordinary); break;
    default: break;
  }
  if (!is_float(term.type)) made.range = Magnitude::bounded;
  if (term.type == DataType::boolean) made.position = false;
  if (term.type != DataType::float32) made.cast_up = false;
  return made;
}

class Inference {
 public:
  Inference(const Program& program, const std::vector<bool>& operands)
      : program_(program), operands_(operands), contents_(program.tensor_count()), known_(program.tensor_count()) {}

  std::vector<Contents> run(std::span<const std::size_t> live) && {
    // What the end of an iteration gives a state reaches the body only in the next sweep.
    do {
      changed_ = false;
      for (const std::size_t index : live) visit(program_.operation(index), 0);
    } while (changed_ && program_.loops.size() > 1);
    return std::move(contents_);
  }

 private:
  /// Constants are looked at only when they are read, and only so far back.
  static constexpr int most_depth = 32;

  Contents read(const Value& x, int depth) {
    if (known_[x.tensor]) return contents_[x.tensor];
    known_[x.tensor] = true;
    const Slot& slot = program_.slot(x.tensor);
    Contents& contents = contents_[x.tensor];
    if (!slot.is_folded()) {
      if (!slot.producers.empty()) return contents;
      return contents = {
                 .range = Magnitude::ordinary, .varies = true, .position = !is_float(x.type) && bits_of(x.type) > 8};
    }
    if (!is_float(x.type)) return contents;
    if (!slot.data && depth < most_depth) {
      for (const std::size_t index : slot.producers) visit(program_.operation(index), depth + 1);
    }
    const bool huge = slot.data ? holds_huge(*slot.data) : contents.range == Magnitude::extreme;
    return contents = {.range = huge ? Magnitude::extreme : Magnitude::ordinary};
  }

  void write(const Value& y, Contents made) {
    if (operands_[y.tensor] && made.range == Magnitude::scale) made.range = Magnitude::ordinary;
    Contents& contents = contents_[y.tensor];
    made.include(contents);
    changed_ = changed_ || made != contents;
    contents = made;
  }

  /// The primitive's result, before any epilogue.
  Contents result_of(const Operation& operation, int depth) {
    Contents made;
    for (std::size_t index = 0; index < operation.inputs.size(); ++index) {
      const Value& input = operation.inputs[index];
      const InputUse use = operation.primitive->use_of(index);
      const Slot& slot = program_.slot(input.tensor);
      if (use == InputUse::multiplied && slot.is_folded() && slot.count > small_constant) continue;
      Contents x = read(input, depth);
      switch (use) {
        case InputUse::moved: break;
        case InputUse::averaged:
        case InputUse::summed: x.range = std::max(x.range, Magnitude::scale); break;
        case InputUse::totalled: x.range = std::max(x.range, Magnitude::total); break;
        case InputUse::multiplied: {
          const bool squares = index > 0 && input.tensor == operation.inputs[0].tensor;
          const bool large = x.range >= Magnitude::total || x.position || (squares && operation.inputs.size() == 2);
          x = {large ? Magnitude::scale : Magnitude::ordinary, x.varies, x.varies, false, x.cast_up};
          break;
        }
        case InputUse::normalized: x = {Magnitude::ordinary, x.varies, x.activation, false, x.cast_up}; break;
        case InputUse::exponentiated: x = {Magnitude::bounded, x.varies, x.activation, false, x.cast_up}; break;
        case InputUse::bias:
        case InputUse::coordinates: x = {.varies = x.varies, .activation = x.activation}; break;
        case InputUse::compared:
          x = {.varies = x.varies, .activation = x.activation};
          x.position = x.varies && !is_float(operation.outputs[0].type);
          if (!operation.primitive->moves_elements()) x.range = Magnitude::scale;
          break;
      }
      made.include(x);
    }
    // Looking rows up in a table of weights is a matmul too.
    if (made.varies && operation.primitive->moves_elements()) {
      const Slot& table = program_.slot(operation.inputs[0].tensor);
      made.activation =
          made.activation || (table.constant && is_float(table.type) && table.count.upper_bound() > small_constant);
    }
    // Without inputs, a primitive can only count.
    if (operation.inputs.empty()) made = {.range = Magnitude::ordinary, .varies = true, .position = true};
    return made;
  }

  void visit(const Operation& operation, int depth) {
    if (for_each_loop_copy(program_, operation,
                           [&](const Value& from, const Value& to) { write(to, read(from, depth)); })) {
      return;
    }
    const Contents result = result_of(operation, depth);
    for (const Value& y : std::span(operation.outputs).subspan(1)) write(y, result);
    const Expression& epilogue = operation.epilogue;
    // First, because reading a constant may come back here, and use `terms_`.
    for (const Value& x : epilogue.operands) read(x, depth);
    terms_.clear();
    for (const Term& term : epilogue.terms) {
      switch (term.function) {
        case Function::result: terms_.push_back(result); break;
        case Function::operand: terms_.push_back(contents_[epilogue.operands[term.operand].tensor]); break;
        case Function::literal: terms_.push_back(literal_contents(term)); break;
        default: terms_.push_back(contents_of(epilogue, term, terms_));
      }
    }
    write(operation.outputs[0], terms_.empty() ? result : terms_.back());
  }

  const Program& program_;
  const std::vector<bool>& operands_;
  std::vector<Contents> contents_;
  std::vector<bool> known_;
  std::vector<Contents> terms_;
  bool changed_ = false;
};

}  // namespace

void Contents::include(const Contents& other) {
  range = std::max(range, other.range);
  varies = varies || other.varies;
  activation = activation || other.activation;
  position = position || other.position;
  cast_up = cast_up || other.cast_up;
}

std::vector<Contents> infer_contents(const Program& program, std::span<const std::size_t> live,
                                     const std::vector<bool>& operands) {
  return Inference(program, operands).run(live);
}

bool for_each_loop_copy(const Program& program, const Operation& operation,
                        const std::function<void(const Value& from, const Value& to)>& visit) {
  const LoopEdge* const edge = program.edge(operation);
  if (edge == nullptr || edge->role() != LoopEdge::Role::leave) return false;
  const LeavingInputs inputs(operation);
  for (std::size_t index = 0; index < inputs.states.size(); ++index) visit(inputs.nexts[index], inputs.states[index]);
  for (std::size_t index = 0; index < inputs.results.size(); ++index) {
    visit(inputs.results[index], operation.outputs[index]);
  }
  return true;
}

}  // namespace hekla

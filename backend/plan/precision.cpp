#include "backend/plan/precision.hpp"

#include <algorithm>
#include <ranges>

#include "backend/graph/graph.hpp"
#include "backend/plan/contents.hpp"

namespace hekla {
namespace {

/// How exact a value must be for those that read it. The demand passes back through copies and arithmetic.
enum class Exactness : std::uint8_t {
  any,
  /// It is stored in fp32. A matmul that makes it may still round its operands.
  stored,
  /// An angle or a coordinate. A matmul that makes it from inputs and weights alone computes in fp32 too.
  computed,
};

/// What the readers of a tensor or a term ask of it.
struct Demand {
  Exactness exactness = Exactness::any;
  /// A matmul or a convolution depends on it.
  bool feeds_matmul = false;

  void include(const Demand& other) {
    exactness = std::max(exactness, other.exactness);
    feeds_matmul = feeds_matmul || other.feeds_matmul;
  }
  bool operator==(const Demand&) const = default;
};

/// What a term, of which `own` is asked, asks of an argument of the type `from`.
Demand demand_on_argument(const Term& term, DataType from, Demand own, bool beside_literal) {
  const auto at_least = [&](Exactness exactness) {
    return Demand{std::max(own.exactness, exactness), own.feeds_matmul};
  };
  switch (term.function) {
    case Function::sin:
    case Function::cos:
    case Function::floor:
    case Function::round:
    case Function::rem: return at_least(Exactness::computed);
    case Function::quantize: return {Exactness::stored};
    case Function::equal: return {beside_literal ? Exactness::any : Exactness::stored};
    case Function::cast:
      if (term.type == DataType::boolean) return {};
      if (!is_float(term.type)) return {bits_of(term.type) <= 16 ? Exactness::stored : Exactness::computed};
      // A model that casts to and from halves says itself where they do.
      if (size_of(from) == 2) return {Exactness::any, own.feeds_matmul};
      return size_of(term.type) == 2 ? Demand{Exactness::stored, own.feeds_matmul} : own;
    default: return is_float(term.type) ? own : Demand{};
  }
}

/// The tensors whose elements a matmul reads, directly or through copies.
std::vector<bool> find_operands(const Program& program, std::span<const std::size_t> live) {
  std::vector<bool> operands(program.tensor_count());
  // A cache is there for the attention of later runs.
  for (const Cache& cache : program.caches) {
    const Value& y = program.outputs[cache.output];
    operands[y.tensor] = y.rank() > 2;
  }
  for (const std::size_t index : live | std::views::reverse) {
    const Operation& operation = program.operation(index);
    const bool copies_operand =
        operation.epilogue.terms.empty() && operands[operation.outputs[0].tensor] && program.edge(operation) == nullptr;
    for (std::size_t input = 0; input < operation.inputs.size(); ++input) {
      const InputUse use = operation.primitive->use_of(input);
      if (use == InputUse::multiplied || (use == InputUse::moved && copies_operand))
        operands[operation.inputs[input].tensor] = true;
    }
  }
  return operands;
}

/// The backward half of the analysis, and its verdicts.
class PrecisionAnalysis {
 public:
  PrecisionAnalysis(const Program& program, std::span<const std::size_t> live)
      : program_(program),
        operands_(find_operands(program, live)),
        contents_(infer_contents(program, live, operands_)),
        demands_(program.tensor_count()),
        multiplied_(program.tensor_count()),
        unrounded_(program.tensor_count()) {
    for (const TensorId tensor : program.fp32_tensors) forbid_rounding(tensor);
    for (const std::size_t index : live) keep_named(program.operation(index));
    do {
      changed_ = false;
      for (const std::size_t index : live | std::views::reverse) visit(program.operation(index));
    } while (changed_ && program.loops.size() > 1);
  }

  /// For a tensor of 16-bit floats, or of float32 under `fp16`.
  void decide(TensorId id, bool is_cache, DeviceTensor& tensor) const {
    const Slot& slot = program_.slot(id);
    const bool keeps_type = slot.is_folded() || slot.is_carried() || is_cache;
    tensor.half = slot.type != DataType::bfloat16 && !unrounded_[id];
    if (!fits_halves(id)) {
      if (!keeps_type) tensor.storage = DataType::float32;
    } else if (slot.type == DataType::float32) {
      if (is_cache || (!slot.is_carried() && gains_from_halves(id))) tensor.storage = DataType::float16;
      tensor.saturate = slot.producers.empty() && !keeps_type && operands_[id];
    }
  }

 private:
  /// Whether it is a large weight that the model holds in 16 bits, so that fp32 would add nothing to it.
  [[nodiscard]] bool is_widened_weight(TensorId tensor) const {
    const Slot& slot = program_.slot(tensor);
    if (!slot.is_folded() || slot.count <= small_constant || slot.producers.size() != 1 || unrounded_[tensor])
      return false;
    const auto& terms = program_.operation(slot.producers[0]).epilogue.terms;
    return demands_[tensor].exactness == Exactness::stored && terms.size() == 2 &&
           terms[1].function == Function::cast && is_float(terms[0].type) && size_of(terms[0].type) == 2;
  }

  /// Whether halves would do for all that reads the tensor.
  [[nodiscard]] bool fits_halves(TensorId tensor) const {
    const Contents& contents = contents_[tensor];
    const bool declared = program_.slot(tensor).type == DataType::float16;
    if (demands_[tensor].exactness != Exactness::any && !is_widened_weight(tensor)) return false;
    if (declared && operands_[tensor]) return true;
    return contents.range <= Magnitude::ordinary && !contents.forbids_rounding();
  }

  /// Whether halves are worth their rounding, which they are for weights and for the activations between matmuls.
  [[nodiscard]] bool gains_from_halves(TensorId tensor) const {
    const Slot& slot = program_.slot(tensor);
    if (slot.is_folded() && slot.count <= small_constant) return multiplied_[tensor];
    return operands_[tensor] || (demands_[tensor].feeds_matmul && (contents_[tensor].activation || slot.constant));
  }

  void ask(const Value& x, const Demand& demand) {
    if (!is_float(x.type)) return;
    const Demand before = demands_[x.tensor];
    demands_[x.tensor].include(demand);
    changed_ = changed_ || demands_[x.tensor] != before;
  }

  void forbid_rounding(TensorId tensor) {
    unrounded_[tensor] = true;
    demands_[tensor].include({Exactness::stored});
  }

  /// An operation does the work of several nodes. Its inputs are those of the first and its outputs those of the last,
  /// or of others like them, if it has merged several side by side.
  void keep_named(const Operation& operation) {
    if (program_.fp32_nodes.empty()) return;
    for (const Node* const node : operation.sources) {
      if (!program_.fp32_nodes.contains(node)) continue;
      for (const Value& x : operation.epilogue.operands) ask(x, {Exactness::stored});
      if (node->op == operation.sources.front()->op) {
        for (const Value& x : operation.inputs) forbid_rounding(x.tensor);
      }
      if (node->op == operation.sources.back()->op) {
        for (const Value& y : operation.outputs) forbid_rounding(y.tensor);
      }
    }
  }

  /// What an operation must do for the tensor that it writes.
  [[nodiscard]] Demand demand_on(const Operation& operation) const {
    const TensorId tensor = operation.outputs[0].tensor;
    Demand demand = demands_[tensor];
    const bool computes = !operation.epilogue.terms.empty();
    // An activation that matmuls read has their rounding in it anyway. To go on would take in whole residual streams.
    if (computes && operands_[tensor] && contents_[tensor].activation) demand.exactness = Exactness::any;
    // The scales of a quantized weight, and the constants that a half model has left in fp32.
    if (computes && (program_.slot(tensor).constant || contents_[tensor].cast_up)) demand.include({Exactness::stored});
    return demand;
  }

  /// Whether a term is an int32 as a float, as the accumulators of a quantized matmul are before they are scaled.
  [[nodiscard]] bool is_integer_sum(const Expression& expression, std::size_t index) const {
    const auto casts_int32 = [](const Expression& own, const Term& term) {
      return term.function == Function::cast && own.terms[term.arguments[0]].type == DataType::int32;
    };
    const Term& term = expression.terms[index];
    if (term.function != Function::operand) return casts_int32(expression, term);
    const Operation* const producer = program_.producer(expression.operands[term.operand]);
    return producer != nullptr && !producer->epilogue.terms.empty() &&
           casts_int32(producer->epilogue, producer->epilogue.terms.back());
  }

  /// Passes a demand back through an epilogue, and returns what falls on the primitive's result.
  Demand visit(const Expression& epilogue, const Demand& demand) {
    if (epilogue.terms.empty()) return demand;
    terms_.assign(epilogue.terms.size(), {});
    terms_.back() = demand;
    Demand result;
    const auto is_literal = [&](std::size_t index) { return epilogue.terms[index].function == Function::literal; };
    for (std::size_t index = epilogue.terms.size(); index-- > 0;) {
      const Term& term = epilogue.terms[index];
      if (term.function == Function::result && is_float(term.type)) result.include(terms_[index]);
      if (term.function == Function::operand) ask(epilogue.operands[term.operand], terms_[index]);
      const bool beside_literal = term.function == Function::equal && std::ranges::any_of(term.arguments, is_literal);
      for (const std::size_t argument : term.arguments) {
        const DataType type = epilogue.terms[argument].type;
        if (is_float(type)) terms_[argument].include(demand_on_argument(term, type, terms_[index], beside_literal));
      }
      // The scale of such accumulators is the product of two small ones, and often below the normal halves.
      for (std::size_t side = 0; term.function == Function::mul && side < 2; ++side) {
        if (is_integer_sum(epilogue, term.arguments[side]))
          terms_[term.arguments[1 - side]].include({Exactness::stored});
      }
    }
    return result;
  }

  /// Whether a matmul, of whose result `demand` is asked, must compute in fp32.
  [[nodiscard]] bool multiplies_in_fp32(const Operation& operation, const Demand& demand) const {
    Contents all;
    for (std::size_t index = 0; index < operation.inputs.size(); ++index) {
      const Value& x = operation.inputs[index];
      if (operation.primitive->use_of(index) == InputUse::multiplied && x.type == DataType::float32) {
        all.include(contents_[x.tensor]);
      }
    }
    return all.forbids_rounding() || (demand.exactness == Exactness::computed && all.varies && !all.activation);
  }

  /// The last function of the one operation that computes `x`, if there is such.
  [[nodiscard]] std::optional<Function> last_function(const Value& x) const {
    const Operation* const producer = program_.producer(x);
    if (producer == nullptr) return std::nullopt;
    return producer->epilogue.terms.empty() ? Function::result : producer->epilogue.terms.back().function;
  }

  void visit(const Operation& operation) {
    if (for_each_loop_copy(program_, operation,
                           [&](const Value& from, const Value& to) { ask(from, demands_[to.tensor]); })) {
      return;
    }
    Demand result = visit(operation.epilogue, demand_on(operation));
    for (const Value& y : std::span(operation.outputs).subspan(1)) result.include(demands_[y.tensor]);
    const auto with = [&](Exactness exactness) { return Demand{exactness, result.feeds_matmul}; };
    for (std::size_t index = 0; index < operation.inputs.size(); ++index) {
      const Value& x = operation.inputs[index];
      if (!is_float(x.type)) continue;
      switch (operation.primitive->use_of(index)) {
        case InputUse::moved:
        case InputUse::averaged: ask(x, result); break;
        case InputUse::summed:
        case InputUse::totalled:
          ask(x, result);
          // The terms of a dot product are as large as squares.
          if (last_function(x) == Function::mul) ask(x, {Exactness::stored});
          break;
        case InputUse::multiplied:
          multiplied_[x.tensor] = true;
          ask(x, {.feeds_matmul = true});
          if (multiplies_in_fp32(operation, result)) {
            forbid_rounding(x.tensor);
            ask(x, {result.exactness});
          }
          break;
        case InputUse::normalized: ask(x, with(Exactness::any)); break;
        // Scores count by their differences, and may hold any mask. A part of a concatenation is left with the rest.
        case InputUse::exponentiated: ask(x, with(last_function(x) ? Exactness::stored : Exactness::any)); break;
        case InputUse::bias: ask(x, {.feeds_matmul = true}); break;
        case InputUse::compared: ask(x, with(Exactness::stored)); break;
        case InputUse::coordinates: ask(x, with(Exactness::computed)); break;
      }
    }
  }

  const Program& program_;
  std::vector<bool> operands_;
  std::vector<Contents> contents_;
  std::vector<Demand> demands_;
  /// The tensors that a matmul reads directly.
  std::vector<bool> multiplied_;
  /// Those that no matmul may round to halves as it reads them.
  std::vector<bool> unrounded_;
  std::vector<Demand> terms_;
  bool changed_ = false;
};

}  // namespace

std::vector<DeviceTensor> choose_storage(const Program& program, std::span<const std::size_t> live,
                                         Precision precision) {
  // A cache stays on the device, and so need not have its declared type.
  std::set<TensorId> caches;
  for (const Cache& cache : program.caches) caches.insert(program.outputs[cache.output].tensor);
  std::optional<PrecisionAnalysis> analysis;
  std::vector<DeviceTensor> tensors;
  tensors.reserve(program.tensor_count());
  for (TensorId id = 0; id < program.tensor_count(); ++id) {
    const Slot& slot = program.slot(id);
    DeviceTensor& tensor = tensors.emplace_back(
        DeviceTensor{.storage = slot.type, .count = slot.count.upper_bound(), .format = slot.format});
    if (!is_float(slot.type)) continue;
    if (precision == Precision::fp32) {
      if (!slot.is_folded() && !slot.is_carried() && !caches.contains(id)) tensor.storage = DataType::float32;
      continue;
    }
    const bool narrowed = precision == Precision::fp16 && slot.type == DataType::float32;
    if (!narrowed && size_of(slot.type) > 2) continue;
    if (!analysis) analysis.emplace(program, live);
    analysis->decide(id, caches.contains(id), tensor);
  }

  for (const Value& x : program.outputs) {
    const Slot& slot = program.slot(x.tensor);
    if (!slot.is_folded() && !caches.contains(x.tensor)) tensors[x.tensor].storage = x.type;
  }
  for (const Value& x : program.inputs) {
    if (!caches.contains(x.tensor)) tensors[x.tensor].storage = x.type;
  }
  for (const Cache& cache : program.caches) {
    tensors[program.inputs[cache.input].tensor].storage = tensors[program.outputs[cache.output].tensor].storage;
  }
  return tensors;
}

}  // namespace hekla

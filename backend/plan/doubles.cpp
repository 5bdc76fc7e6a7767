#include "backend/plan/doubles.hpp"

#include <algorithm>

#include "backend/base/fail.hpp"
#include "backend/graph/graph.hpp"

namespace hekla {
namespace {

/// Whether a step takes arithmetic on doubles. Their bits are enough to choose one, and to convert between floats.
bool needs_doubles(const Expression& expression, const Term& term) {
  if (term.arguments.empty() || term.function == Function::select) return false;
  const DataType given = expression.terms[term.arguments[0]].type;
  if (term.function != Function::cast) return given == DataType::float64;
  if (given == DataType::float64) return !is_float(term.type);
  return term.type == DataType::float64 && !is_float(given) && bits_of(given) > 16;
}

[[noreturn]] void refuse(const Operation& operation, std::string_view reason) {
  const std::string where = operation.sources.empty() ? "" : describe(*operation.sources[0]) + ": ";
  throw Error(where + std::string(reason) + "; --precision fp32 allows narrowing to float32", Cause::unsupported);
}

}  // namespace

void refuse_narrowing(Program& program, const Capabilities& capabilities) {
  constexpr std::string_view by_operator = "Hekla cannot compute this operator in float64";
  bool has_doubles = false;
  for (TensorId id = 0; id < program.tensor_count(); ++id) {
    const Slot& slot = program.slot(id);
    has_doubles = has_doubles || slot.type == DataType::float64;
    // Also where it is constant, since the host narrows it no less.
    if (slot.narrowed && !slot.producers.empty()) refuse(program.operation(slot.producers[0]), by_operator);
  }
  if (!has_doubles) return;
  for (const std::size_t index : program.live_operations()) {
    const Operation& operation = program.operation(index);
    const bool given = std::ranges::count(operation.inputs, DataType::float64, &Value::type) > 0;
    const Doubles treatment = given ? operation.primitive->doubles() : Doubles::moved;
    const auto computes = [&](const Term& term) { return needs_doubles(operation.epilogue, term); };
    const bool only_moves = treatment == Doubles::moved && std::ranges::none_of(operation.epilogue.terms, computes);
    if (only_moves || (capabilities.float64 && treatment != Doubles::narrowed)) continue;
    for (const Value& y : operation.outputs) {
      Slot& made = program.slot(y.tensor);
      if (made.constant) {
        made.residence = Residence::weights;
        continue;
      }
      refuse(operation,
             treatment == Doubles::narrowed ? by_operator : "it computes in float64, which the device lacks");
    }
  }
}

}  // namespace hekla

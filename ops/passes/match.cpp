#include "ops/passes/match.hpp"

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

}  // namespace hekla

#include "backend/execution/expression.hpp"

#include <algorithm>

namespace hekla {

std::string_view name_of(Function function) {
#define HEKLA_NAME(name) #name,
  static constexpr std::array names{HEKLA_FUNCTIONS(HEKLA_NAME)};
#undef HEKLA_NAME
  return names.at(static_cast<std::size_t>(function));
}

std::pair<double, double> code_range(DataType type) {
  const auto levels = static_cast<double>(std::int64_t{1} << bits_of(type));
  const double lowest = is_signed_integer(type) ? -levels / 2 : 0;
  return {lowest, lowest + levels - 1};
}

std::size_t Expression::add(Term term) {
  terms.push_back(std::move(term));
  return terms.size() - 1;
}

std::size_t Expression::read(const Value& operand) {
  const auto known = std::ranges::find_if(operands, [&](const Value& other) { return same_elements(other, operand); });
  const auto index = static_cast<std::size_t>(known - operands.begin());
  if (index == operands.size()) operands.push_back(operand);
  return add({.function = Function::operand, .type = operand.type, .operand = index});
}

void Expression::append(const Expression& other, TensorId tensor, std::size_t replacement) {
  std::vector<std::size_t> places;
  places.reserve(other.terms.size());
  terms.reserve(terms.size() + other.terms.size());
  for (Term term : other.terms) {
    if (term.function == Function::operand) {
      const Value& operand = other.operands[term.operand];
      places.push_back(operand.tensor == tensor ? replacement : read(operand));
    } else {
      for (std::size_t& argument : term.arguments) argument = places[argument];
      places.push_back(add(std::move(term)));
    }
  }
}

std::string Expression::signature() const {
  std::string text;
  const auto put = [&](const auto& number) { text.append(reinterpret_cast<const char*>(&number), sizeof(number)); };
  for (const Term& term : terms) {
    put(term.function);
    put(term.type);
    put(term.operand);
    put(term.real);
    put(term.integer);
    put(term.arguments.size());
    std::ranges::for_each(term.arguments, put);
  }
  return text;
}

}  // namespace hekla

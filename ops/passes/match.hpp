#pragma once

#include "backend/execution/program.hpp"

namespace hekla {

/// An argument of an elementwise function: an operand, or else a float literal.
struct Argument {
  std::optional<Value> value;
  double number = 0;
};

/// An elementwise operation that applies one function to two arguments. A function of one has it as both.
struct Application {
  Function function = Function::literal;
  Argument first;
  Argument second;
};

/// Nothing for any other operation, and for none.
std::optional<Application> application_of(const Operation* operation);

/// The operation that makes `x`, if `x` reads all of its result in order.
const Operation* whole_producer(const Program& program, const std::optional<Value>& x);

}  // namespace hekla

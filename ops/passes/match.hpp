#pragma once

#include "backend/execution/program.hpp"
#include "backend/vulkan/capabilities.hpp"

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

/// Whether the device has enough bindings for an operation, however its tensors come to be stored.
bool fits_bindings(const Program& program, const Operation& operation, const Capabilities& capabilities);

/// Adds the nodes behind `other` to those of `operation`.
void add_sources(Operation& operation, const Operation& other);

/// A primitive that only a pass makes. Its reference is the operations that it stands for, which run before any pass.
class PassPrimitive : public Primitive {
 public:
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const final;
};

}  // namespace hekla

#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/execution/expression.hpp"

namespace hekla {

class Encoder;
struct Node;
struct Operation;

/// One of a program's loops. An inner loop has a higher number than those around it, and 0 is outside them all.
using LoopId = std::uint32_t;

/// The device's half of a primitive. It says what to run, and sees no descriptor, barrier or address.
class VulkanExecution {
 public:
  VulkanExecution() = default;
  VulkanExecution(const VulkanExecution&) = default;
  VulkanExecution& operator=(const VulkanExecution&) = default;
  VulkanExecution(VulkanExecution&&) = default;
  VulkanExecution& operator=(VulkanExecution&&) = default;
  virtual ~VulkanExecution() = default;

  /// Operands may have any strides. The first output is stored through `Kernel::result`, which applies the epilogue.
  virtual void encode(Encoder& encoder, const Operation& operation) const = 0;
};

/// One of the few things that Hekla computes, with its attributes. Operators are lowered to these.
class Primitive : public VulkanExecution {
 public:
  /// Its name and attributes. With equal operands, equal descriptions must mean equal results.
  [[nodiscard]] virtual std::string describe() const = 0;

  /// The CPU reference: a tensor for each output, from one for each of `operation.reads()`.
  [[nodiscard]] virtual std::vector<Tensor> evaluate(const Operation& operation,
                                                     std::span<const Tensor> inputs) const = 0;

  /// Whether the result holds only elements of the first input, and so needs the same range.
  [[nodiscard]] virtual bool moves_elements() const { return false; }

  /// Whether its kernel takes one binding beyond its operands, as `Encoder::add_alarm` does.
  [[nodiscard]] virtual bool has_alarm() const { return false; }
};

/// A primitive applied to values.
struct Operation {
  std::shared_ptr<const Primitive> primitive;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  /// Applied to the first output before it is stored. Without terms it changes nothing.
  Expression epilogue;
  /// The nodes whose work this does.
  std::vector<const Node*> sources;

  /// The inputs, then the epilogue's operands.
  [[nodiscard]] std::vector<Value> reads() const {
    std::vector<Value> values = inputs;
    values.insert(values.end(), epilogue.operands.begin(), epilogue.operands.end());
    return values;
  }

  /// Visits the same values without copying them.
  template <class Visit>
  void for_each_read(const Visit& visit) const {
    for (const Value& x : inputs) visit(x);
    for (const Value& x : epilogue.operands) visit(x);
  }

  /// The primitive, if it is a `T`.
  template <class T>
  [[nodiscard]] const T* as() const {
    return dynamic_cast<const T*>(primitive.get());
  }
};

}  // namespace hekla

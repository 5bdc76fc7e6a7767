#pragma once

#include <functional>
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

/// An axis along which an operation can be done in parts, each with a part of its operands.
struct SplitAxis {
  std::int64_t size = 1;
  /// The result's elements within one position of the axis. With 0 the result has no such axis: each part is given
  /// all of it, and stores only its own elements.
  std::int64_t inner = 1;
  /// Gives a copy of the operation the primitive and the inputs for `count` positions from `first` on, if it can.
  std::function<bool(Operation& part, std::int64_t first, std::int64_t count)> narrow;
};

/// What a primitive's kernels do with inputs of float64.
enum class Doubles : std::uint8_t {
  moved,     ///< They keep the bits, on any device.
  computed,  ///< They compute in doubles, which the device must have.
  narrowed,  ///< They compute in floats, which the precision must allow.
};

/// What a primitive does with the elements of an input. The precision analysis needs to know no more of it.
enum class InputUse : std::uint8_t {
  moved,          ///< The result has the same range: copies, extremes, pooling.
  averaged,       ///< The result is a statistic of them.
  summed,         ///< A few at a time are summed.
  totalled,       ///< Many are summed or multiplied together.
  multiplied,     ///< An operand of a matmul, which tensor cores take as halves.
  normalized,     ///< Their scale does not reach the result.
  exponentiated,  ///< Only their differences reach the result.
  bias,           ///< Added to attention's scores, in fp32.
  compared,       ///< They are taken as they are: keys to sort, bits, or whatever a user's kernel reads.
  coordinates,    ///< They say where: boxes and vertices.
};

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
  [[nodiscard]] virtual Doubles doubles() const { return moves_elements() ? Doubles::moved : Doubles::narrowed; }
  [[nodiscard]] virtual InputUse use_of(std::size_t input) const {
    return input == 0 && moves_elements() ? InputUse::moved : InputUse::compared;
  }

  /// Whether its kernel takes one binding beyond its operands, as `Encoder::add_error_flag` does.
  [[nodiscard]] virtual bool takes_extra_binding() const { return false; }
  /// Where the operation can be split if its tensors take more bindings than the device has.
  [[nodiscard]] virtual std::vector<SplitAxis> split_axes(const Operation& /*operation*/) const { return {}; }
};

/// A primitive applied to values.
struct Operation {
  std::shared_ptr<const Primitive> primitive;
  std::vector<Value> inputs;
  /// Fusion and splitting keep the order of the elements, not the shape: a primitive takes its sizes from the inputs.
  std::vector<Value> outputs;
  /// Applied to the first output before it is stored. Without terms it changes nothing.
  Expression epilogue;
  /// The nodes whose work this does.
  SmallVector<const Node*, 2> sources;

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

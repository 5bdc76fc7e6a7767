#pragma once

#include "ops/builder.hpp"
#include "ops/matmul/tiles.hpp"

namespace hekla {

/// A matmul of a few rows with weights, whose time is that of reading the weights once. It is what decoding a token
/// consists of, so it can take in the work around it. Its inputs are the members of `Operands` that are present, and
/// then those of a `Branch`.
class GemvRows final : public Primitive {
 public:
  struct Operands {
    Value left;   ///< [batch, m, k]
    Value right;  ///< [batch, n, k], or [expert, n, k]
    /// [batch] integers: the matrix of `right` that each takes.
    std::optional<Value> experts;
    /// Like `right`, for the second matmul of a gated unit.
    std::optional<Value> second;
    /// [k]: factors for the left operand.
    std::optional<Value> gains;
  };
  /// The result is `first` of one matmul times `second` of the other. Neither has operands.
  struct Gate {
    Expression first;
    Expression second;
  };
  /// A residual branch that ends in a norm, as in Gemma. The one left row is first made from `left`, by an RMS norm and
  /// then this epilogue. It is also the second output.
  struct Branch {
    double epsilon = 0;
    Expression epilogue;
  };
  struct Form {
    MatmulSize size;
    bool has_experts = false;
    std::optional<Gate> gate;
    /// If set, each left row first passes an RMS norm with this epsilon.
    std::optional<double> epsilon;
    bool has_gains = false;
    std::optional<Branch> branch;
  };

  explicit GemvRows(Form form) : form_(std::move(form)) {}

  [[nodiscard]] const Form& form() const { return form_; }
  [[nodiscard]] Operands operands_of(const Operation& operation) const;
  /// Makes `operation` this primitive on these operands.
  static void assign(Operation& operation, Form form, const Operands& operands);

  [[nodiscard]] InputUse use_of(std::size_t input) const override;
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;

 private:
  Form form_;
};

/// Multiplies each row of `x`, which is [any…, k], with the matrix of `weights` [expert, n, k] that `experts` [any…]
/// names. Those must be in range. No other matrix is read.
Value expert_matmul(Builder& b, const Value& x, const Value& weights, const Value& experts);

}  // namespace hekla

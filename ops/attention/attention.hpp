#pragma once

#include "backend/execution/encoder.hpp"
#include "ops/passes/match.hpp"

namespace hekla {

struct AttentionSize {
  std::int64_t batch = 0;
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t depth = 0;  ///< The features of a query and of a key.
  std::int64_t width = 0;  ///< The features of a value.
};

/// Two products with a softmax between them, whose scores are never stored. The inputs are the queries, the keys and
/// the values, each as [batch, token, feature], and then the operands of `score`.
class Attention final : public PassPrimitive {
 public:
  /// `score` is applied to the first product. If `guarded`, a row whose softmax would be NaN weighs nothing instead.
  /// If `masked`, only one that sees no key does.
  Attention(AttentionSize size, Expression score, bool guarded, bool masked)
      : size_(size), score_(std::move(score)), guarded_(guarded), masked_(masked) {}

  /// Whether the device's shared memory holds a tile of these features, in any precision.
  static bool fits(const AttentionSize& size, const Capabilities& capabilities);

  [[nodiscard]] InputUse use_of(std::size_t input) const override {
    return input < 3 ? InputUse::multiplied : InputUse::bias;
  }
  [[nodiscard]] std::string describe() const override;
  void encode(Encoder& encoder, const Operation& operation) const override;

 private:
  AttentionSize size_;
  Expression score_;
  bool guarded_;
  bool masked_;
};

}  // namespace hekla

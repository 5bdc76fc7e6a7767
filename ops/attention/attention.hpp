#pragma once

#include <optional>

#include "backend/execution/encoder.hpp"
#include "ops/builder.hpp"

namespace hekla {

struct Blocking;

/// Queries are [batch, head, query, head size], keys [batch, key-value head, key, head size], and values likewise with
/// the value head size.
struct AttentionSize {
  Size batch = 0;
  std::int64_t kv_heads = 1;
  /// How many heads share one key-value head.
  std::int64_t group = 1;
  Size queries = 0;
  Size keys = 0;
  std::int64_t head_size = 0;
  std::int64_t value_head_size = 0;

  [[nodiscard]] std::int64_t heads() const { return kv_heads * group; }
  [[nodiscard]] Sizes scores() const { return {batch, heads(), queries, keys}; }
};

struct AttentionOperands {
  Value queries;
  Value keys;
  Value values;
  /// [batch] integers: how many of its keys each sequence has filled.
  std::optional<Value> lengths;
  /// [head] floats: a score that takes part in each row's softmax, and has no value.
  std::optional<Value> sinks;
  /// Broadcasts to the scores. Floats are added to them, and a boolean hides the keys where it is false.
  std::optional<Value> bias;
  /// [batch] int32, only with `lengths`. The keys and values are then one pool for all sequences, with a batch of 1, in
  /// which each has its rows from here on. None has more than `AttentionOptions::longest`.
  std::optional<Value> starts;
};

struct AttentionOptions {
  double scale = 1;
  /// Unless it is 0, a scaled score becomes soft_cap * tanh(score / soft_cap), before the bias.
  double soft_cap = 0;
  /// Query `i` stands at position `i + offset` among the keys. Without one, the queries are the last of the filled
  /// keys.
  std::optional<Size> offset = 0;
  /// A query sees no key after its position.
  bool causal = false;
  /// A query at position `p` sees no key at `p - window` or before.
  std::optional<Size> window;
  /// With a pool: a bound on the lengths.
  Size longest = 0;
};

/// What becomes of a row without weights. Numbered as in shaders/attention_masking.glsl.
enum class EmptyRows : std::uint8_t {
  undefined,  ///< NaN, as from a plain softmax.
  zero,
  zero_like_undefined,  ///< Zeros, and so for every row whose softmax is NaN.
};

/// What only attention that a pass has recognized needs, to stay true to the graph that it replaces.
struct RecognizedScores {
  /// Makes a score of each product. Its operands are the operation's inputs after the values.
  Expression function;
  EmptyRows empty_rows = EmptyRows::zero;
  /// If set, causality and the window only tell where `function` gives far less than this. Those keys are skipped
  /// unless a row has no greater score.
  std::optional<double> hidden_below;
};

/// softmax(scores) values, whose scores are never stored. A query that sees no key gives zeros. The inputs are those of
/// `AttentionOperands` that are present, in order.
class Attention final : public Primitive {
 public:
  Attention(const AttentionSize& size, const AttentionOptions& options, const AttentionOperands& operands);
  Attention(const AttentionSize& size, const AttentionOptions& options, RecognizedScores recognized);

  [[nodiscard]] const AttentionSize& size() const { return size_; }
  [[nodiscard]] const AttentionOptions& options() const { return options_; }
  [[nodiscard]] AttentionOperands operands_of(const Operation& operation) const;
  /// Whether a kernel takes these types, and the device's shared memory holds a tile of these heads in any precision.
  [[nodiscard]] bool has_kernel(const Operation& operation, const Capabilities& capabilities) const;

  [[nodiscard]] InputUse use_of(std::size_t input) const override {
    return input < 3 ? InputUse::multiplied : InputUse::bias;
  }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;

 private:
  [[nodiscard]] Expression score_function(const Operation& operation) const;
  /// Give the kernel what shaders/attention_masking.glsl and attention_normalizer.glsl expect.
  void define_masking(Kernel& kernel, const Operation& operation, const Blocking& blocking) const;
  void define_normalizer(Kernel& kernel, const Operation& operation, bool reads_sinks) const;
  /// Joins the results of workgroups among which keys were split.
  void join_splits(Encoder& encoder, const Operation& operation, const Value& partials, const Value& statistics) const;

  AttentionSize size_;
  AttentionOptions options_;
  bool has_lengths_ = false;
  bool has_starts_ = false;
  bool has_sinks_ = false;
  bool has_bias_ = false;
  std::optional<RecognizedScores> recognized_;
};

/// The result is [batch, head, query, value head size], of the queries' type.
Value attention(Builder& b, AttentionOperands operands, const AttentionOptions& options);

/// The steps of attention, each as a tensor.
struct AttentionSteps {
  Value scaled;
  Value capped;
  Value masked;
  Value weights;
  Value result;
};

/// The same as `attention`, from matmuls and a softmax.
AttentionSteps written_out_attention(Builder& b, AttentionOperands operands, const AttentionOptions& options);

/// A matmul for each head, where `right` may have fewer heads than `left`.
Value grouped_matmul(Builder& b, const Value& left, const Value& right);

}  // namespace hekla

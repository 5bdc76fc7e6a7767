#include "generation/cache_write.hpp"

#include "backend/base/formatted.hpp"
#include "ops/passes/few_rows.hpp"

namespace hekla {
namespace {

/// Takes queries, keys, values, extents and perhaps the rotary table and the norms' gains, and gives the queries and
/// the pool.
class CacheWrite final : public PassPrimitive {
 public:
  CacheWrite(Size batch, Size tokens, std::int64_t heads, std::int64_t kv_heads, std::int64_t head_size,
             bool interleaved)
      : batch_(batch),
        tokens_(tokens),
        heads_{heads, kv_heads, kv_heads},
        head_size_(head_size),
        interleaved_(interleaved) {}

  [[nodiscard]] std::string describe() const override {
    return formatted("rotate and cache {}x{}x{} of {}", batch_, tokens_, heads_[0] + 2 * heads_[1], head_size_);
  }
  [[nodiscard]] InputUse use_of(std::size_t input) const override {
    if (input < 2 && epsilon_) return InputUse::normalized;
    return input < 3 ? InputUse::moved : InputUse::bias;
  }

  /// `operation`, which is this primitive, with the norms that make its queries and keys.
  [[nodiscard]] std::optional<Operation> with_norms(Program& program, Operation operation) const {
    if (!always_equal(tokens_, 1)) return std::nullopt;
    auto own = std::make_shared<CacheWrite>(*this);
    Values gains;
    for (std::size_t part = 0; part < 2; ++part) {
      Value& x = operation.inputs[part];
      const std::optional<ScaledNorm> norm = scaled_norm_behind(program, x, head_size_);
      if (!norm || !norm->gains || !program.is_known(*norm->gains) || !program.is_whole(x) ||
          own->epsilon_.value_or(norm->epsilon) != norm->epsilon) {
        return std::nullopt;
      }
      x = norm->operation->inputs[0];
      own->epsilon_ = norm->epsilon;
      gains.push_back(unsqueeze(*norm->gains, 0));
      add_sources(operation, *norm->operation);
    }
    if (gains[0].type != gains[1].type) return std::nullopt;
    operation.inputs.push_back(Builder(program).concat(gains, 0));
    operation.primitive = std::move(own);
    return operation;
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    try {
      encode_parts(encoder, operation, 0, 3);
    } catch (const TooManyBindings&) {
      for (std::size_t part = 0; part < 3; ++part) encode_parts(encoder, operation, part, part + 1);
    }
  }

 private:
  void encode_parts(Encoder& encoder, const Operation& operation, std::size_t first, std::size_t end) const {
    constexpr std::array sources{"queries", "keys", "values"};
    constexpr std::array counts{"QUERY_HEADS", "KEY_HEADS", "VALUE_HEADS"};
    const bool rotates = operation.inputs.size() > (epsilon_ ? 5 : 4) && first < 2;
    const std::int64_t pairs = rotates ? std::int64_t{operation.inputs[4].size(1) / 2} : 0;
    const std::int64_t lanes = lanes_for(pairs, lanes_for(head_size_ / 2, 4));
    const Value& pool = operation.outputs[1];
    Kernel kernel = encoder.kernel("cache_write.comp");
    std::int64_t heads = 0;
    for (std::size_t part = 0; part < 3; ++part) {
      const std::int64_t own = part >= first && part < end ? heads_.at(part) : 0;
      if (own > 0) kernel.read(sources.at(part), operation.inputs[part], {batch_, own, tokens_, head_size_}, lanes);
      kernel.define(counts.at(part), own);
      heads += own;
    }
    kernel.read("extents", operation.inputs[3], {batch_, 2});
    if (rotates) {
      kernel.read("angles", operation.inputs[4], operation.inputs[4].shape, lanes);
      kernel.count_unread(operation.inputs[4], operation.inputs[4].count());
    }
    if (epsilon_ && first < 2) {
      kernel.read("gains", operation.inputs.back(), {2, head_size_}, lanes);
      kernel.pass_real("EPSILON", *epsilon_);
    }
    if (first == 0) kernel.write("rotated", operation.outputs[0], {batch_, tokens_, heads_[0], head_size_}, lanes);
    if (end > 1) {
      kernel.write("pool", pool, pool.shape, lanes);
      kernel.count_unread(pool, pool.count() - (batch_ * tokens_).upper_bound() * pool.count(1, 3));
    }
    kernel.define("KV_HEADS", heads_[1]);
    kernel.define("HEAD_SIZE", head_size_);
    kernel.define("PAIRS", pairs);
    kernel.define("LANES", lanes);
    kernel.define_flag("INTERLEAVED", interleaved_);
    kernel.pass("TOKENS", tokens_);
    encoder.dispatch_items(std::move(kernel), batch_ * tokens_ * heads * (head_size_ / 2 / lanes));
  }

  Size batch_;
  Size tokens_;
  std::array<std::int64_t, 3> heads_;
  std::int64_t head_size_;
  bool interleaved_;
  std::optional<double> epsilon_;
};

}  // namespace

Value write_cache(Builder& b, const GroupQuery& node, const Value& extents, const Value& pool) {
  const Value& x = node.queries;
  if (x.size(3) % 2 != 0) fail("heads of {} features are not supported", x.size(3));
  Values inputs{x, node.keys, node.values, extents};
  if (node.rotary) inputs.push_back(b.concat(Values{node.rotary->cosines, node.rotary->sines}, 1));
  const Value queries = b.program().add_tensor(x.type, {x.size(0), x.size(2), x.size(1), x.size(3)});
  b.program().add({.primitive = std::make_shared<CacheWrite>(x.size(0), x.size(2), x.size(1), node.keys.size(1),
                                                             x.size(3), node.rotary && node.rotary->interleaved),
                   .inputs = std::move(inputs),
                   .outputs = {queries, pool}});
  return move_axis(queries, 2, 1);
}

void fuse_head_norms(Program& program, const Capabilities& capabilities) {
  for (const std::size_t index : program.live_operations()) {
    Operation& operation = program.operation(index);
    const auto* const write = operation.as<CacheWrite>();
    std::optional<Operation> fused = write == nullptr ? std::nullopt : write->with_norms(program, operation);
    if (fused && fits_bindings(program, *fused, capabilities)) operation = *std::move(fused);
  }
}

}  // namespace hekla

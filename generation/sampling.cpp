#include "generation/sampling.hpp"

#include <bit>
#include <cmath>

#include "backend/base/formatted.hpp"
#include "backend/execution/encoder.hpp"
#include "ops/passes/match.hpp"

namespace hekla {
namespace {

class SampleTokens final : public PassPrimitive {
 public:
  SampleTokens(Size rows, std::int64_t vocabulary) : rows_(rows), vocabulary_(vocabulary) {}

  [[nodiscard]] std::string describe() const override { return formatted("sample {}x{}", rows_, vocabulary_); }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Capabilities& capabilities = encoder.capabilities();
    const std::int64_t lanes = lanes_for(vocabulary_, 4);
    // Few sizes, so that few pipelines serve.
    const std::int64_t threads = vocabulary_ > 16384 ? std::bit_floor(std::min(capabilities.invocations, 1024U)) : 128;
    Kernel kernel = encoder.kernel("sample_token.comp");
    kernel.read("logits", operation.inputs[0], {rows_, vocabulary_}, lanes);
    kernel.read("settings", operation.inputs[1], operation.inputs[1].shape);
    if (operation.inputs.size() > 2) kernel.read("seen", operation.inputs[2], operation.inputs[2].shape);
    kernel.result(operation, {rows_});
    kernel.pass("VOCABULARY", vocabulary_);
    if (capabilities.subgroup_size != 0) kernel.use_subgroups();
    encoder.dispatch(std::move(kernel), threads, rows_);
  }

 private:
  Size rows_;
  std::int64_t vocabulary_;
};

}  // namespace

void check_options(const GenerationOptions& options) {
  const auto require = [](bool holds, std::string_view name, std::string_view range, auto value) {
    if (!holds) fail("{} must be {}, not {}", name, range, value);
  };
  const auto& [max_tokens, temperature, top_k, top_p, min_p, penalty, seed, stops, logits] = options;
  require(max_tokens.value_or(1) > 0, "max_tokens", "at least 1", max_tokens.value_or(1));
  require(std::isfinite(temperature) && temperature >= 0, "temperature", "at least 0", temperature);
  require(top_k >= 0, "top_k", "at least 0", top_k);
  require(top_p >= 0 && top_p <= 1, "top_p", "from 0 to 1", top_p);
  require(min_p >= 0 && min_p <= 1, "min_p", "from 0 to 1", min_p);
  // Beyond these, a penalized logit could overflow.
  require(penalty >= 1e-6F && penalty <= 1e6F, "repetition_penalty", "from 1e-6 to 1e6", penalty);
}

DrawSettings draw_settings(const GenerationOptions& options, std::int64_t position) {
  const std::array words{options.seed.value(), static_cast<std::uint64_t>(position)};
  const std::uint64_t key = digest_of(std::as_bytes(std::span(words)))[0];
  const auto bits = [](float x) { return std::bit_cast<std::uint32_t>(x); };
  const bool greedy = !std::isnormal(options.temperature) || options.top_k == 1;
  return {bits(greedy ? 0 : 1 / options.temperature),
          static_cast<std::uint32_t>(std::min<std::int64_t>(options.top_k, INT32_MAX)),
          bits(options.top_p),
          bits(options.min_p > 0 ? -std::log(options.min_p) : HUGE_VALF),
          bits(options.repetition_penalty),
          static_cast<std::uint32_t>(key),
          static_cast<std::uint32_t>(key >> 32)};
}

Value sample_tokens(Builder& b, const Value& logits, const Value& settings, const std::optional<Value>& seen) {
  // The kernel holds a token in a float.
  constexpr std::int64_t largest_vocabulary = 1 << 24;
  if (logits.size(1) < 1 || logits.size(1) > largest_vocabulary)
    fail("a vocabulary must have from 1 to {} tokens, not {}", largest_vocabulary, logits.size(1));
  Values inputs{logits, settings};
  if (seen) inputs.push_back(*seen);
  return b.emit(std::make_shared<SampleTokens>(logits.size(0), logits.size(1)), std::move(inputs), DataType::int32,
                {logits.size(0)});
}

}  // namespace hekla

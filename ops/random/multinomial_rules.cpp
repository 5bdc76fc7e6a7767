#include "ops/builtin.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

/// With Gumbel noise added to the logits, each class is the greatest as often as its probability says.
Value multinomial(Builder& b, const Call& call, const Rule& random_uniform) {
  const Value& logits = call.input(0);
  require_float(logits);
  const std::int64_t samples = call.integer("sample_size", 1);
  if (logits.rank() != 2 || samples < 1)
    fail("cannot draw {} samples from the shape {}", samples, to_string(logits.shape));
  Node draw{.attributes = {{"shape", Shape{logits.size(0), samples, logits.size(1)}}}};
  if (const std::optional<float> seed = call.find<float>("seed")) draw.attributes.emplace("seed", *seed);
  const Value uniform = random_uniform(b.lowering(), Call(draw, {}, {}))[0];
  // A device's logarithm of a number just below 1 need not be negative.
  const Value noise = b.neg(b.log(b.max(b.neg(b.log(uniform)), 0x1p-24)));
  const DataType type = working_type(logits.type);
  const Value scores = b.add(unsqueeze(b.cast(logits, type), 1), b.cast(noise, type));
  return b.cast(pick(position_of(b, Reduction::maximum, scores, 2), 2, 0), call.type("dtype", DataType::int32));
}

}  // namespace

void add_multinomial_rules(Rules& rules, const Registry& registry) {
  const auto rule = [uniform = registry.rule({.op = "RandomUniform", .version = Rules::first_opset})](
                        Builder& b, const Call& call) { return multinomial(b, call, uniform); };
  rules.add("Multinomial", rule).checks(element_type("dtype"));
}

}  // namespace hekla

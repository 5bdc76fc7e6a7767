#include "ops/rules.hpp"

#include <bit>
#include <numbers>

#include "ops/builtin.hpp"
#include "ops/quantize/minifloats.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

/// MurmurHash3's finalizer: a one-to-one map of uint32 in which every bit depends on every other.
Value scramble(Builder& b, Value bits) {
  const auto fold = [&](const Value& x, double shift) {
    return b.apply(Function::bit_xor, {x, b.apply(Function::shift_right, {x, shift})});
  };
  bits = b.mul(fold(bits, 16), double{0x85EBCA6B});
  bits = b.mul(fold(bits, 13), double{0xC2B2AE35});
  return fold(bits, 16);
}

/// Each element's row-major position, made from a short list for each axis.
Value positions(Builder& b, const Shape& shape) {
  Value sum = b.filled({}, 0, DataType::uint32);
  for (const std::int64_t size : shape) {
    sum = b.add(b.mul(unsqueeze(sum, -1), static_cast<double>(size)), b.iota(size, DataType::uint32));
  }
  return sum;
}

/// Floats strictly between 0 and 1. They are a hash of the seed, the run, the draw and the position, so they
/// need no state and fuse into whatever uses them.
Value uniform(Builder& b, std::optional<float> seed, const Shape& shape) {
  const Value& random_state = b.lowering().random_state;
  const Value start =
      seed ? b.filled({}, std::bit_cast<std::uint32_t>(*seed), DataType::uint32) : pick(random_state, 0, 1);
  const auto draw = static_cast<double>(b.lowering().draws++);
  const Value stream = scramble(b, b.add(scramble(b, start), draw));
  const Value key = scramble(b, b.add(stream, pick(random_state, 0, 0)));
  const Value bits = scramble(b, b.add(scramble(b, b.apply(Function::bit_xor, {positions(b, shape), key})), stream));
  return b.mul(b.add(b.cast(b.apply(Function::shift_right, {bits, 9.0}), DataType::float32), 0.5), 0x1p-23);
}

Value uniform_in_range(Builder& b, const Call& call, const Shape& shape) {
  const double low = call.real("low", 0);
  return b.add(b.mul(uniform(b, call.find<float>("seed"), shape), call.real("high", 1) - low), low);
}

// By the Box-Muller transform.
Value normal(Builder& b, const Call& call, const Shape& shape) {
  const Value radius = b.sqrt(b.max(b.mul(b.log(uniform(b, call.find<float>("seed"), shape)), -2.0), 0.0));
  const Value turn = b.apply(Function::cos, {b.mul(uniform(b, call.find<float>("seed"), shape), 2 * std::numbers::pi)});
  return b.add(b.mul(b.mul(radius, turn), call.real("scale", 1)), call.real("mean", 0));
}

using Distribution = Value (*)(Builder&, const Call&, const Shape&);

auto shaped(Distribution distribution) {
  return [distribution](Builder& b, const Call& call) {
    return b.cast(distribution(b, call, call.require<Shape>("shape")), call.type("dtype", DataType::float32));
  };
}

auto like(Distribution distribution) {
  return [distribution](Builder& b, const Call& call) {
    return b.cast(distribution(b, call, call.input(0).shape), call.type("dtype", call.input(0).type));
  };
}

Value bernoulli(Builder& b, const Call& call, const Shape& shape) {
  return b.less(uniform(b, call.find<float>("seed"), shape), b.cast_as_asked(call.input(0), DataType::float32));
}

/// The Gumbel-max trick: with that noise on the logits, each class is the greatest as often as its probability says.
Value multinomial(Builder& b, const Call& call) {
  const Value& logits = call.input(0);
  require_float(logits);
  const std::int64_t samples = call.integer("sample_size", 1);
  if (logits.rank() != 2 || samples < 1)
    fail("cannot draw {} samples from the shape {}", samples, to_string(logits.shape));
  const Value drawn = uniform(b, call.find<float>("seed"), Shape{logits.size(0), samples, logits.size(1)});
  // A device's logarithm of a number just below 1 need not be negative.
  const Value noise = b.neg(b.log(b.max(b.neg(b.log(drawn)), 0x1p-24)));
  const DataType type = working_type(logits.type);
  const Value scores = b.add(unsqueeze(b.cast(logits, type), 1), b.cast(noise, type));
  return b.cast(pick(position_of(b, Reduction::maximum, scores, 2), 2, 0), call.type("dtype", DataType::int32));
}

Values dropout(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const std::optional<Value> training = call.optional_input(2);
  if (!training || b.integer(*training) == 0)
    return {x, b.filled(x.shape, 1, call.version() < 10 ? x.type : DataType::boolean)};
  require_float(x);
  const Value given = call.optional_input(1).value_or(b.filled({}, 0.5, x.type));
  const Value ratio = b.cast_as_asked(decode_minifloats(b, given), working_type(x.type));
  const Value kept = b.less_equal(b.cast_as_asked(ratio, DataType::float32),
                                  uniform(b, std::optional<float>(call.find<std::int64_t>("seed")), x.shape));
  return {b.select(kept, b.div(x, b.cast(b.sub(1.0, ratio), x.type)), 0.0), kept};
}

}  // namespace

void add_random_rules(Rules& rules) {
  rules.add("Bernoulli", like(bernoulli)).checks(element_type("dtype"));
  rules.add("Dropout", dropout).checks(require_test_mode);
  rules.add("Multinomial", multinomial).checks(element_type("dtype"));
  rules.add("RandomNormal", shaped(normal)).checks(element_type("dtype"));
  rules.add("RandomNormalLike", like(normal)).checks(element_type("dtype"));
  rules.add("RandomUniform", shaped(uniform_in_range)).checks(element_type("dtype"));
  rules.add("RandomUniformLike", like(uniform_in_range)).checks(element_type("dtype"));
}

}  // namespace hekla

#include "ops/rules.hpp"

#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/gather/indexing.hpp"
#include "ops/normalize/softmax.hpp"
#include "ops/reduce/reduce.hpp"

namespace hekla {
namespace {

Value total(Builder& b, const Value& x) {
  return b.reshape(reduce(b, Reduction::sum, x, axes_between(0, x.rank())), {});
}

std::string_view reduction_of(const Call& call) { return call.choice("reduction", {"mean", "sum", "none"}); }

Value likelihood_loss(Builder& b, const Call& call, const Value& log_probabilities) {
  require_float(log_probabilities);
  const std::int64_t classes = log_probabilities.size(1);
  Value labels = call.input(1);
  Shape samples = log_probabilities.shape;
  samples.erase(samples.begin() + 1);
  if (labels.shape != samples) fail("the labels have shape {}, not {}", to_string(labels.shape), to_string(samples));

  Value ignored = b.filled({}, 0, DataType::boolean);
  if (const auto label = call.find<std::int64_t>("ignore_index")) {
    ignored = b.equal(b.cast(labels, DataType::int64), b.constant(Shape{*label}));
  }
  labels = b.select(ignored, 0.0, forbid_negative(b, labels, classes));

  // A sum over all samples can exceed the range of halves when its mean does not.
  const DataType type = working_type(log_probabilities.type);
  Value weights = b.filled(samples, 1, type);
  if (const std::optional<Value> given = call.optional_input(2)) {
    if (given->shape != Shape{classes}) fail("the weights have shape {}, not [{}]", to_string(given->shape), classes);
    weights = b.cast(gather(b, *given, labels, 0), type);
  }
  const Value chosen = b.cast(pick(gather_elements(b, log_probabilities, unsqueeze(labels, 1), 1), 1, 0), type);
  Value loss = b.select(ignored, 0.0, b.mul(b.neg(chosen), weights));
  const std::string_view reduction = reduction_of(call);
  if (reduction != "none") loss = total(b, loss);
  if (reduction == "mean") loss = b.div(loss, total(b, b.select(ignored, 0.0, weights)));
  return b.cast(loss, log_probabilities.type);
}

Value negative_log_likelihood(Builder& b, const Call& call) { return likelihood_loss(b, call, call.input(0)); }

Values softmax_cross_entropy(Builder& b, const Call& call) {
  const Value log_probabilities = softmax(b, call.input(0), {1}, SoftmaxKind::logarithm);
  return {likelihood_loss(b, call, log_probabilities), log_probabilities};
}

}  // namespace

void add_loss_rules(Rules& rules) {
  rules.add("NegativeLogLikelihoodLoss", negative_log_likelihood, 12).checks(reduction_of);
  rules.add("SoftmaxCrossEntropyLoss", softmax_cross_entropy, 12).checks(reduction_of);
}

}  // namespace hekla

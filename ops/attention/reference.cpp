#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/execution/host_tensor.hpp"
#include "ops/attention/attention.hpp"

namespace hekla {
namespace {

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

/// The first key that a query sees, and the end of those, in a sequence that has filled `length` keys.
std::pair<std::int64_t, std::int64_t> keys_in_sight(const AttentionOptions& options, std::int64_t query,
                                                    std::int64_t queries, std::int64_t length) {
  const std::int64_t position = query + (options.offset ? std::int64_t{*options.offset} : length - queries);
  const std::int64_t begin = options.window ? position + 1 - std::int64_t{*options.window} : 0;
  return {std::max<std::int64_t>(begin, 0), options.causal ? std::min(position + 1, length) : length};
}

double score_of_product(const AttentionOptions& options, double product) {
  const double scaled = options.scale * product;
  return options.soft_cap == 0 ? scaled : options.soft_cap * std::tanh(scaled / options.soft_cap);
}

Reals added_by(const Tensor& bias) {
  if (bias.type() != DataType::boolean) return reals_of(bias);
  return reals_of(bias).unaryExpr([](double seen) { return seen != 0 ? 0 : minus_infinity; });
}

/// The rows of `values`, weighed by the softmax of the scores and the sink. Those that are hidden are not read.
Reals weighed_rows(const Reals& scores, double sink, const Eigen::Ref<const Reals>& values) {
  const std::int64_t columns = values.size() / scores.size();
  Reals sum = Reals::Zero(columns);
  if ((scores == minus_infinity).all()) return sum;
  const double greatest = scores.maxCoeff<Eigen::PropagateNaN>();
  double total = std::exp(sink - greatest);
  for (std::int64_t key = 0; key < scores.size(); ++key) {
    if (scores[key] == minus_infinity) continue;
    const double weight = std::exp(scores[key] - greatest);
    total += weight;
    sum += weight * values.segment(key * columns, columns);
  }
  return sum / total;
}

}  // namespace

std::vector<Tensor> Attention::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  if (recognized_) fail("attention that a pass has recognized runs only on a device");
  if (has_starts_) fail("attention over a pool runs only on a device");
  const std::int64_t query_count = size_.queries;
  const std::int64_t key_count = size_.keys;
  const std::int64_t head_size = size_.head_size;
  const std::int64_t value_size = size_.value_head_size;
  const Reals queries = reals_of(inputs[0]);
  const Reals keys = reals_of(inputs[1]);
  const Reals values = reals_of(inputs[2]);
  std::size_t next = 3;
  const Integers lengths = has_lengths_ ? integers_of(inputs[next++]) : Integers();
  const Reals sinks = has_sinks_ ? reals_of(inputs[next++]) : Reals::Constant(size_.heads(), minus_infinity);
  const Reals bias = has_bias_ ? added_by(inputs[next]) : Reals();

  const std::int64_t rows = std::int64_t{size_.batch} * size_.heads() * query_count;
  Reals y(rows * value_size);
  Reals scores(key_count);
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::int64_t head = row / query_count;
    const std::int64_t first_key = head / size_.group * key_count;
    const std::int64_t length =
        has_lengths_ ? std::clamp<std::int64_t>(lengths[head / size_.heads()], 0, key_count) : key_count;
    const auto [begin, end] = keys_in_sight(options_, row % query_count, query_count, length);
    scores = minus_infinity;
    for (std::int64_t key = begin; key < end; ++key) {
      const double added = has_bias_ ? bias[row * key_count + key] : 0;
      if (added == minus_infinity) continue;
      const auto query = queries.segment(row * head_size, head_size);
      scores[key] =
          added + score_of_product(options_, (query * keys.segment((first_key + key) * head_size, head_size)).sum());
    }
    y.segment(row * value_size, value_size) = weighed_rows(
        scores, sinks[head % size_.heads()], values.segment(first_key * value_size, key_count * value_size));
  }
  return {make_tensor(operation.outputs[0].type, operation.outputs[0].shape, y)};
}

}  // namespace hekla

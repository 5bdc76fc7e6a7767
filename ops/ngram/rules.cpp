#include "ops/rules.hpp"

#include <algorithm>
#include <limits>

#include "ops/builtin.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/scatter/scatter.hpp"

namespace hekla {
namespace {

std::string_view weighting(const Call& call) { return call.choice("mode", {"TF", "IDF", "TFIDF"}); }

Shape pool_of(const Call& call) {
  if (call.node().attributes.contains("pool_strings")) fail("n-grams of strings are not supported");
  return call.require<Shape>("pool_int64s");
}

/// How often each row of `grams` stands in each row of `texts`, with up to `most_skips` tokens after each of its own.
Value occurrences(Builder& b, const Value& texts, const Value& grams, std::int64_t most_skips) {
  const std::int64_t length = grams.size(1);
  Value counts = b.filled({texts.size(0), grams.size(0)}, 0, DataType::int32);
  for (std::int64_t skips = 0; skips <= (length == 1 ? 0 : most_skips); ++skips) {
    const std::int64_t starts = texts.size(1) - (length - 1) * (skips + 1);
    if (starts <= 0) break;
    Value found = b.filled({}, 1, DataType::boolean);
    for (std::int64_t token = 0; token < length; ++token) {
      const Value seen = unsqueeze(slice(texts, 1, token * (skips + 1), starts), 1);
      found = b.both(found, b.equal(seen, slice(grams, 1, token, 1)));
    }
    counts = b.add(counts, pick(reduce(b, Reduction::sum, b.cast(found, DataType::int32), {2}), 2, 0));
  }
  return counts;
}

/// A column for each n-gram of the pool.
Value counts_of(Builder& b, const Call& call, const Value& texts) {
  const Value pool = b.constant(pool_of(call));
  auto bounds = call.require<Shape>("ngram_counts");
  bounds.push_back(pool.count());
  if (bounds[0] != 0 || !std::ranges::is_sorted(bounds)) fail("ngram_counts does not divide the pool");
  Values parts;
  for (std::int64_t length = 1; length < std::ssize(bounds); ++length) {
    const Value tokens = slice(pool, 0, bounds[length - 1], bounds[length] - bounds[length - 1]);
    const Value grams = b.reshape(tokens, {tokens.count() / length, length});
    const bool counted = length >= call.require<std::int64_t>("min_gram_length") &&
                         length <= call.require<std::int64_t>("max_gram_length");
    parts.push_back(counted ? occurrences(b, texts, grams, call.require<std::int64_t>("max_skip_count"))
                            : b.filled({texts.size(0), grams.size(0)}, 0, DataType::int32));
  }
  return b.concat(parts, 1);
}

Value tf_idf(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  if (x.rank() != 1 && x.rank() != 2) fail("the shape {} is not of one or several texts", to_string(x.shape));
  const Value texts = b.cast(x.rank() == 1 ? unsqueeze(x, 0) : x, DataType::int64);
  const auto places = call.require<Shape>("ngram_indexes");
  const Value counts = b.cast(counts_of(b, call, texts), DataType::float32);
  if (places.empty() || std::ssize(places) != counts.size(1) || std::ranges::min(places) < 0 ||
      std::ranges::max(places) >= std::numeric_limits<std::int32_t>::max()) {
    fail("ngram_indexes must give a place for each of {} n-grams", counts.size(1));
  }
  const Value zeros = b.filled({texts.size(0), std::ranges::max(places) + 1}, 0, DataType::float32);
  Value y = scatter(b, zeros, b.constant(places, DataType::int32), counts, 1);
  if (weighting(call) == "IDF") y = b.min(y, 1.0);
  const auto weights = call.find<std::vector<float>>("weights");
  if (weights && weighting(call) != "TF") {
    // As in ONNX's reference and in ONNX Runtime, a weight belongs to a place of the output.
    y = b.mul(y, along_axis(b.constant(Tensor::of(DataType::float32, {std::ssize(*weights)}, *weights)), y, 1));
  }
  return x.rank() == 1 ? pick(y, 0, 0) : y;
}

}  // namespace

void add_ngram_rules(Rules& rules) { rules.add("TfIdfVectorizer", tf_idf, 9).checks(weighting, pool_of); }

}  // namespace hekla

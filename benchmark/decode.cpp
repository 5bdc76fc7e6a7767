#include <algorithm>
#include <numeric>

#include "backend/base/fail.hpp"
#include "backend/execution/host_tensor.hpp"
#include "benchmark/measurements.hpp"
#include "tools/stopwatch.hpp"

namespace hekla::benchmark {
namespace {

constexpr std::string_view past_prefix = "past_key_values";
constexpr std::int64_t first_token = 464;

Tensor row_of(std::vector<std::int64_t> values) {
  const Shape shape{1, std::ssize(values)};
  return Tensor::of(DataType::int64, shape, std::move(values));
}

/// The caches of one sequence, before its first token.
Tensors empty_past(const Model& model) {
  Tensors past;
  for (const TensorInfo& input : model.inputs()) {
    if (!input.name.starts_with(past_prefix)) continue;
    if (!input.shape || input.shape->size() != 4) fail("\"{}\" is not [batch, head, position, feature]", input.name);
    past[input.name] = Tensor(input.type, {1, (*input.shape)[1].size, 0, (*input.shape)[3].size}, {});
  }
  if (past.empty()) fail("the model has no inputs named {}.*", past_prefix);
  return past;
}

/// The inputs for `tokens`, after `past` others.
Tensors inputs_for(const Model& model, std::span<const std::int64_t> tokens, std::int64_t past) {
  Tensors inputs{{"input_ids", row_of({tokens.begin(), tokens.end()})}};
  for (const TensorInfo& input : model.inputs()) {
    if (input.name == "attention_mask") {
      inputs[input.name] = row_of(std::vector<std::int64_t>(past + tokens.size(), 1));
    } else if (input.name == "position_ids") {
      std::vector<std::int64_t> positions(tokens.size());
      std::iota(positions.begin(), positions.end(), past);
      inputs[input.name] = row_of(std::move(positions));
    }
  }
  return inputs;
}

/// In two passes that the compiler can vectorize.
std::int64_t best_of(std::span<const float> logits) {
  const float best = Eigen::ArrayXf::Map(logits.data(), std::ssize(logits)).maxCoeff();
  const auto found = std::ranges::find(logits, best);
  if (found == logits.end()) fail("the logits are not numbers");
  return found - logits.begin();
}

/// Decodes greedily from one token. `see` gets each position's logits.
std::vector<std::int64_t> decode(Session& session, const Model& model, std::int64_t count,
                                 const std::function<void(std::int64_t, const Tensor&)>& see) {
  session.reset_state();
  std::vector<std::int64_t> tokens{first_token};
  for (std::int64_t position = 0; position < count; ++position) {
    const Tensors outputs = session.run(inputs_for(model, std::span(tokens).last(1), position));
    const Tensor logits = convert(outputs.at("logits"), DataType::float32);
    tokens.push_back(best_of(logits.values<float>()));
    if (see) see(position, logits);
  }
  return tokens;
}

}  // namespace

Figures measure_decoding(const Model& model, const Device& device, std::int64_t count) {
  Session session(model, device, {.precision = Precision::fp16});
  const Tensors past = empty_past(model);
  for (const auto& [name, empty] : past) session.bind("present" + name.substr(past_prefix.size()), name, empty);

  std::map<std::int64_t, Tensor> checked;
  const std::vector<std::int64_t> tokens =
      decode(session, model, count, [&](std::int64_t position, const Tensor& logits) {
        // Capacities end at multiples of 64, where a wrong mask shows first. Copied, to leave the session its buffers.
        if (position % 64 == 0 || position % 64 == 63 || position == count - 1) {
          checked[position] = make_tensor(DataType::float32, logits.shape(), reals_of(logits));
        }
      });
  const tools::Stopwatch decoding;
  const bool same = decode(session, model, count, {}) == tokens;
  const double milliseconds = decoding.milliseconds();
  if (!same) fail("a second pass gives other tokens");

  // One run without state, in fp32, gives the logits of every position.
  Tensors inputs = inputs_for(model, std::span(tokens).first(count), 0);
  inputs.insert(past.begin(), past.end());
  const Tensor all = Session(model, device, {.precision = Precision::fp32}).run(inputs).at("logits");
  for (const auto& [position, logits] : checked) {
    const Tensor wanted = read_view(all, slice(dense_view(0, all.type(), all.shape()), 1, position, 1));
    require_close(logits, wanted, std::format("logits at position {}", position));
  }
  const RunStatistics statistics = session.statistics();
  return {{"tokens", static_cast<std::uint64_t>(count)},
          {"plans", statistics.plans},
          {"cache_copies", statistics.state_copies},
          {"dispatches", statistics.dispatches},
          {"last_device_ms", 1e3 * statistics.device_seconds.value_or(0)},
          {"ms_per_token", milliseconds / static_cast<double>(count)}};
}

}  // namespace hekla::benchmark

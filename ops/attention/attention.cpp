#include "ops/attention/attention.hpp"

#include <algorithm>
#include <array>

#include "backend/base/formatted.hpp"
#include "ops/product/tiles.hpp"

namespace hekla {
namespace {

/// How shaders/attention.comp divides a workgroup's work. M counts queries, and N keys.
struct Blocking {
  Extent teams;
  Extent fragments;
  /// Whether it is shaders/attention_rows.comp instead, in which each team has whole rows.
  bool own_rows = false;
  Tier tier;

  [[nodiscard]] std::int64_t queries() const { return teams.m * fragments.m * tier.fragment.m; }
  [[nodiscard]] std::int64_t keys() const { return teams.n * fragments.n * tier.fragment.n; }
  [[nodiscard]] std::int64_t threads() const { return teams.m * teams.n * tier.subgroup_threads; }
  [[nodiscard]] std::int64_t row_threads() const { return threads() / queries(); }
  [[nodiscard]] std::int64_t workgroups(const AttentionSize& size) const {
    return size.batch * divide_up(size.queries, queries());
  }
  [[nodiscard]] std::string name() const {
    return formatted("{} {}x{} by {}x{}{}", tier.name(), queries(), keys(), teams.m, teams.n,
                     own_rows ? ", own rows" : "");
  }

  [[nodiscard]] bool fits(const AttentionSize& size, const Capabilities& capabilities) const {
    const auto pitch = [&](std::int64_t lanes) { return lanes / tier.word_lanes + 1; };
    const std::int64_t depth_pitch = pitch(round_up(size.depth, tier.fragment.k));
    const std::int64_t width = round_up(size.width, tier.fragment.n);
    if (own_rows) {
      const std::int64_t own_pitch = std::max({depth_pitch, pitch(keys()), tier.fragment.n / 4 + 1});
      const std::int64_t own_words = queries() * own_pitch + keys() * (depth_pitch + pitch(width));
      return tier.half_accumulators && threads() <= capabilities.invocations && keys() % tier.fragment.k == 0 &&
             16 * std::max(own_words, queries() * (width / 4 + 1)) + 4 * queries() <= capabilities.shared_bytes;
    }
    const std::int64_t words = queries() * depth_pitch + std::max(keys() * depth_pitch, queries() * pitch(keys())) +
                               keys() * pitch(width) + queries() * (keys() / 4 + 1);
    const std::int64_t partials = row_threads() > capabilities.subgroup_size ? 8 * threads() : 0;
    return threads() <= capabilities.invocations && row_threads() >= 1 && row_threads() <= keys() / tier.word_lanes &&
           keys() % tier.fragment.k == 0 && threads() % std::max(capabilities.subgroup_size, 1U) == 0 &&
           16 * std::max(words, queries() * (width / 4 + 1)) + partials <= capabilities.shared_bytes;
  }
};

// Those with the most queries first, and among them the likeliest.
constexpr auto cooperative_blockings = std::to_array<Blocking>({
    {{8, 1}, {1, 2}, true},
    {{8, 1}, {1, 4}, true},
    {{4, 2}, {1, 2}},
    {{4, 1}, {1, 2}, true},
    {{4, 1}, {1, 2}},
    {{2, 4}, {1, 1}},
    {{2, 2}, {1, 1}},
    {{1, 8}, {1, 1}},
    {{1, 4}, {1, 2}},
    {{1, 4}, {1, 1}},
    {{1, 2}, {1, 1}},
    {{1, 1}, {1, 2}},
});

constexpr auto scalar_blockings = std::to_array<Blocking>({
    {{16, 8}, {2, 1}},
    {{16, 8}, {1, 1}},
    {{16, 4}, {1, 1}},
    {{8, 4}, {1, 1}},
});

std::vector<Blocking> fitting(const AttentionSize& size, const Capabilities& capabilities, const Tier& tier) {
  std::vector<Blocking> fitted;
  for (Blocking blocking : tier.cooperative ? std::span<const Blocking>(cooperative_blockings) : scalar_blockings) {
    blocking.tier = tier;
    if (blocking.fits(size, capabilities)) fitted.push_back(blocking);
  }
  return fitted;
}

/// Takes fewer queries while each workgroup still has a core to itself, or while a workgroup is half empty.
std::size_t usual_among(std::span<const Blocking> blockings, const AttentionSize& size, std::int64_t cores) {
  std::size_t usual = 0;
  for (std::size_t next = 1; next < blockings.size(); ++next) {
    const std::int64_t queries = blockings[usual].queries();
    const bool better = blockings[next].workgroups(size) <= cores || 2 * size.queries <= queries;
    if (blockings[next].queries() < queries && better) usual = next;
  }
  return usual;
}

}  // namespace

bool Attention::fits(const AttentionSize& size, const Capabilities& capabilities) {
  return !fitting(size, capabilities, Tier()).empty();
}

std::string Attention::describe() const {
  return formatted("attention {}x{}x{} of {} and {}", size_.batch, size_.queries, size_.keys, size_.depth, size_.width);
}

void Attention::encode(Encoder& encoder, const Operation& operation) const {
  const auto [batch, queries, keys, depth, width] = size_;
  const Capabilities& capabilities = encoder.capabilities();
  const bool halves =
      std::ranges::all_of(std::span(operation.inputs).first(3), [&](const Value& x) { return encoder.tensor(x).half; });
  std::vector<Blocking> blockings = fitting(size_, capabilities, Tier::of(capabilities, halves));
  if (blockings.empty()) blockings = fitting(size_, capabilities, Tier());
  std::size_t way = usual_among(blockings, size_, capabilities.compute_units);
  if (capabilities.tuning) {
    std::vector<std::string> ways(blockings.size());
    std::ranges::transform(blockings, ways.begin(), &Blocking::name);
    way = encoder.choose(formatted("{} {}", blockings[0].tier.name(), describe()), std::move(ways), way);
  }
  const Blocking& blocking = blockings[way];
  const Tier& tier = blocking.tier;

  Kernel kernel = encoder.kernel(blocking.own_rows ? "attention_rows.comp" : "attention.comp");
  kernel.read("queries", operation.inputs[0], {batch, queries, depth}, lanes_for(depth, tier.word_lanes));
  kernel.read("keys", operation.inputs[1], {batch, keys, depth}, lanes_for(depth, tier.word_lanes));
  kernel.read("contents", operation.inputs[2], {batch, keys, width}, lanes_for(width, tier.word_lanes));
  Expression score = score_;
  score.operands.assign(operation.inputs.begin() + 3, operation.inputs.end());
  kernel.apply("score", score, DataType::float32, {batch, queries, keys});
  kernel.result(operation, {batch, queries, width}, lanes_for(width, tier.word_lanes));
  if (capabilities.subgroup_size != 0) kernel.use_subgroups();
  tier.define(kernel);
  blocking.teams.define(kernel, "TEAMS");
  blocking.fragments.define(kernel, "FRAGMENTS");
  kernel.define("TEAM", blocking.row_threads());
  kernel.define("DEPTH", depth);
  kernel.define("WIDTH", width);
  kernel.define("PADDED_DEPTH", round_up(depth, tier.fragment.k));
  kernel.define("PADDED_WIDTH", round_up(width, tier.fragment.n));
  kernel.define_flag("INTEGER", false);
  kernel.define_flag("GUARDED", guarded_);
  kernel.define_flag("MASKED", masked_);
  kernel.pass("QUERIES", queries);
  kernel.pass("KEYS", keys);
  kernel.pass("TILES_M", divide_up(queries, blocking.queries()));
  kernel.count_arithmetic(MatmulSize{batch, queries, keys, depth + width}.arithmetic());
  encoder.dispatch(std::move(kernel), blocking.threads(), blocking.workgroups(size_), blocking.name());
}

}  // namespace hekla

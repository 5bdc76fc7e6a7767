#include <algorithm>
#include <array>
#include <limits>

#include "backend/base/formatted.hpp"
#include "ops/attention/attention.hpp"
#include "ops/matmul/tiles.hpp"

namespace hekla {
namespace {

/// The most that a plan's inputs can ask for. A row is one query of one of the heads that share a key-value head.
struct Workload {
  std::int64_t heads = 0;  ///< Key-value heads, of all sequences.
  std::int64_t rows = 0;   ///< Of each of them.
};

/// How shaders/attention.comp divides a workgroup's work. M counts rows, and N keys.
struct Blocking {
  Extent subgroups;
  Extent fragments;
  /// Whether it is shaders/attention_rows.comp instead, in which each subgroup has whole rows.
  bool own_rows = false;
  Tier tier;

  [[nodiscard]] std::int64_t rows() const { return subgroups.m * fragments.m * tier.fragment.m; }
  [[nodiscard]] std::int64_t keys() const { return subgroups.n * fragments.n * tier.fragment.n; }
  [[nodiscard]] std::int64_t threads() const { return subgroups.m * subgroups.n * tier.subgroup_threads; }
  [[nodiscard]] std::int64_t row_threads() const { return threads() / rows(); }
  [[nodiscard]] std::int64_t workgroups(const Workload& work) const {
    return work.heads * divide_up(work.rows, rows());
  }
  [[nodiscard]] std::string name() const {
    return formatted("{} {}x{} by {}x{}{}", tier.name(), rows(), keys(), subgroups.m, subgroups.n,
                     own_rows ? ", own rows" : "");
  }

  [[nodiscard]] bool fits(const AttentionSize& size, const Capabilities& capabilities) const {
    const auto pitch = [&](std::int64_t lanes) { return lanes / tier.word_lanes + 1; };
    const std::int64_t head_pitch = pitch(round_up(size.head_size, tier.fragment.k));
    const std::int64_t value_size = round_up(size.value_head_size, tier.fragment.n);
    if (own_rows) {
      const std::int64_t own_pitch = std::max({head_pitch, pitch(keys()), tier.fragment.n / 4 + 1});
      const std::int64_t own_words = rows() * own_pitch + keys() * (head_pitch + pitch(value_size));
      return tier.half_accumulators && threads() <= capabilities.invocations && keys() % tier.fragment.k == 0 &&
             16 * std::max(own_words, rows() * (value_size / 4 + 1)) + 4 * rows() <= capabilities.shared_bytes;
    }
    const std::int64_t words = rows() * head_pitch + std::max(keys() * head_pitch, rows() * pitch(keys())) +
                               keys() * pitch(value_size) + rows() * (keys() / 4 + 1);
    const std::int64_t partials = row_threads() > capabilities.subgroup_size ? 8 * threads() : 0;
    return threads() <= capabilities.invocations && row_threads() >= 1 && row_threads() <= keys() / tier.word_lanes &&
           keys() % tier.fragment.k == 0 && threads() % std::max(capabilities.subgroup_size, 1U) == 0 &&
           16 * std::max(words, rows() * (value_size / 4 + 1)) + partials <= capabilities.shared_bytes;
  }
};

// Those with the most rows first, and among them the likeliest.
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

/// Takes fewer rows while each workgroup still has a core to itself, or while a workgroup is half empty.
std::size_t usual_among(std::span<const Blocking> blockings, const Workload& work, std::int64_t cores) {
  std::size_t usual = 0;
  for (std::size_t next = 1; next < blockings.size(); ++next) {
    const std::int64_t rows = blockings[usual].rows();
    const bool better = blockings[next].workgroups(work) <= cores || 2 * work.rows <= rows;
    if (blockings[next].rows() < rows && better) usual = next;
  }
  return usual;
}

}  // namespace

bool Attention::has_kernel(const Operation& operation, const Capabilities& capabilities) const {
  const auto is_double = [](const Value& x) { return x.type == DataType::float64; };
  return size_.head_size > 0 && std::ranges::none_of(operation.inputs, is_double) &&
         !fitting(size_, capabilities, Tier()).empty();
}

Expression Attention::score_function(const Operation& operation) const {
  if (recognized_) {
    Expression function = recognized_->function;
    function.operands.assign(operation.inputs.begin() + 3, operation.inputs.end());
    return function;
  }
  Expression function;
  const auto number = [&](double value) { return function.add({.real = value}); };
  const auto apply = [&](Function step, const SmallVector<std::size_t, 3>& arguments) {
    const DataType type = step == Function::equal ? DataType::boolean : DataType::float32;
    return function.add({.function = step, .type = type, .arguments = arguments});
  };
  const double cap = options_.soft_cap;
  std::size_t score =
      apply(Function::mul, {apply(Function::result, {}), number(options_.scale / (cap == 0 ? 1 : cap))});
  if (cap != 0) score = apply(Function::mul, {apply(Function::tanh, {score}), number(cap)});
  if (!has_bias_) return function;
  const std::size_t bias = function.read(operation.inputs.back());
  const std::size_t none = number(-std::numeric_limits<double>::infinity());
  if (operation.inputs.back().type == DataType::boolean) {
    apply(Function::select, {bias, score, none});
  } else {
    apply(Function::select, {apply(Function::equal, {bias, none}), none, apply(Function::add, {score, bias})});
  }
  return function;
}

void Attention::define_masking(Kernel& kernel, const Operation& operation) const {
  const AttentionOperands operands = operands_of(operation);
  const bool skip_only = recognized_ && recognized_->hidden_below;
  kernel.apply("score", score_function(operation), DataType::float32, size_.scores());
  if (operands.lengths) kernel.read("lengths", *operands.lengths, {size_.batch});
  if (operands.starts) kernel.read("starts", *operands.starts, {size_.batch});
  if (operands.sinks) kernel.read("sinks", *operands.sinks, {size_.heads()});
  kernel.define("GROUP", size_.group);
  kernel.define_flag("CAUSAL", options_.causal);
  kernel.define_flag("WINDOWED", options_.window.has_value());
  kernel.define_flag("LENGTHS", has_lengths_);
  kernel.define_flag("QUERIES_LAST", !options_.offset);
  kernel.define_flag("SKIP_ONLY", skip_only);
  kernel.define_flag("SINKS", has_sinks_);
  kernel.define("EMPTY_ROWS", static_cast<std::int64_t>(recognized_ ? recognized_->empty_rows : EmptyRows::zero));
  kernel.pass("QUERIES", size_.queries);
  kernel.pass("KEYS", size_.keys);
  kernel.pass("KV_HEADS", size_.kv_heads);
  kernel.pass("OFFSET", options_.offset.value_or(0));
  kernel.pass("WINDOW", options_.window.value_or(0));
  if (skip_only) kernel.pass_real("HIDDEN_BELOW", *recognized_->hidden_below);
}

void Attention::encode(Encoder& encoder, const Operation& operation) const {
  const auto& [batch, kv_heads, group, queries, keys, head_size, value_head_size] = size_;
  const Capabilities& capabilities = encoder.capabilities();
  const bool halves =
      std::ranges::all_of(std::span(operation.inputs).first(3), [&](const Value& x) { return encoder.tensor(x).half; });
  std::vector<Blocking> blockings = fitting(size_, capabilities, Tier::of(capabilities, halves));
  if (blockings.empty()) blockings = fitting(size_, capabilities, Tier());
  const Workload most{batch.upper_bound() * kv_heads, queries.upper_bound() * group};
  std::size_t variant = usual_among(blockings, most, capabilities.compute_units);
  if (capabilities.tuning) {
    std::vector<std::string> names(blockings.size());
    std::ranges::transform(blockings, names.begin(), &Blocking::name);
    const std::string task =
        formatted("{} attention {}x{}x{} of {} and {}{}", blockings[0].tier.name(), most.heads, most.rows,
                  keys.upper_bound(), head_size, value_head_size, options_.causal ? ", causal" : "");
    variant = encoder.choose(task, std::move(names), variant);
  }
  const Blocking& blocking = blockings[variant];
  const Tier& tier = blocking.tier;

  Kernel kernel = encoder.kernel(blocking.own_rows ? "attention_rows.comp" : "attention.comp");
  const std::int64_t lanes = lanes_for(head_size, tier.word_lanes);
  const std::int64_t value_lanes = lanes_for(value_head_size, tier.word_lanes);
  kernel.read("queries", operation.inputs[0], {batch, size_.heads(), queries, head_size}, lanes);
  kernel.read("keys", operation.inputs[1],
              has_starts_ ? operation.inputs[1].shape : Sizes{batch, kv_heads, keys, head_size}, lanes);
  kernel.read("values", operation.inputs[2],
              has_starts_ ? operation.inputs[2].shape : Sizes{batch, kv_heads, keys, value_head_size}, value_lanes);
  define_masking(kernel, operation);
  kernel.result(operation, {batch, size_.heads(), queries, value_head_size}, value_lanes);
  if (capabilities.subgroup_size != 0) kernel.use_subgroups();
  tier.define(kernel);
  blocking.subgroups.define(kernel, "SUBGROUPS");
  blocking.fragments.define(kernel, "FRAGMENTS");
  kernel.define("ROW_GROUP_SIZE", blocking.row_threads());
  kernel.define("HEAD_SIZE", head_size);
  kernel.define("VALUE_HEAD_SIZE", value_head_size);
  kernel.define("PADDED_HEAD_SIZE", round_up(head_size, tier.fragment.k));
  kernel.define("PADDED_VALUE_HEAD_SIZE", round_up(value_head_size, tier.fragment.n));
  kernel.define_flag("INTEGER", false);
  const Size tiles = divide_up(queries * group, Size(blocking.rows()));
  kernel.pass("TILES_M", tiles);
  kernel.count_arithmetic(2.0 * static_cast<double>(most.heads * most.rows) *
                          static_cast<double>(keys.upper_bound() * (head_size + value_head_size)));
  encoder.dispatch(std::move(kernel), blocking.threads(), batch * kv_heads * tiles, blocking.name());
}

}  // namespace hekla

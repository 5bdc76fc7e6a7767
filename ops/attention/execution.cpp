#include <algorithm>
#include <limits>
#include <utility>

#include "backend/base/formatted.hpp"
#include "ops/attention/attention.hpp"
#include "ops/attention/blockings.hpp"
#include "ops/matmul/fragments.hpp"

namespace hekla {
namespace {

Workload workload_of(const AttentionSize& size, const AttentionOptions& options) {
  return {.heads = size.batch.upper_bound() * size.kv_heads,
          .rows = size.queries.upper_bound() * size.group,
          .queries = size.queries.upper_bound(),
          .keys = size.keys.upper_bound(),
          .head_size = size.head_size,
          .value_head_size = size.value_head_size,
          .causal = options.causal};
}

/// If a function only multiplies by an ordinary positive number, that number.
std::optional<double> factor_of(const Expression& function) {
  std::vector<std::optional<double>> factors;
  for (const Term& term : function.terms) {
    std::optional<double>& factor = factors.emplace_back();
    if (term.function == Function::result) factor = 1;
    if (term.arguments.size() != 2) continue;
    const bool exchanged = term.function != Function::div && !factors[term.arguments[0]];
    const std::optional<double> before = factors[term.arguments[exchanged ? 1 : 0]];
    const Term& number = function.terms[term.arguments[exchanged ? 0 : 1]];
    if (!before || number.function != Function::literal) continue;
    if (term.function == Function::mul) factor = *before * number.real;
    if (term.function == Function::div) factor = *before / number.real;
    if (term.function == Function::add && number.real == 0) factor = before;
  }
  const double factor = factors.empty() ? 1 : factors.back().value_or(0);
  return factor > 1e-10 && factor < 1e10 ? std::optional(factor) : std::nullopt;
}

Blocking choose_blocking(Encoder& encoder, const Workload& work, bool halves) {
  const std::vector<Blocking> blockings = blockings_for(work, encoder.capabilities(), halves);
  if (!encoder.capabilities().tuning) return blockings[0];
  std::vector<std::string> names(blockings.size());
  std::ranges::transform(blockings, names.begin(), &Blocking::name);
  const std::string task =
      formatted("{} attention {}x{}x{} of {} and {}{}{}", blockings[0].tier.name(), work.heads, work.rows, work.keys,
                work.head_size, work.value_head_size, work.causal ? ", causal" : "", work.biased ? ", biased" : "");
  return blockings[encoder.choose(task, std::move(names), 0)];
}

/// The body of a macro that takes the place of two loops.
std::string written_out(std::int64_t outer, std::int64_t inner) {
  std::string calls;
  for (std::int64_t turn = 0; turn < outer * inner; ++turn)
    calls += formatted("DO({}, {}); ", turn / inner, turn % inner);
  return calls;
}

void define_blocking(Kernel& kernel, const Blocking& blocking, const Workload& work, const Capabilities& capabilities) {
  kernel.define("HEAD_SIZE", work.head_size);
  kernel.define("VALUE_HEAD_SIZE", work.value_head_size);
  if (blocking.cluster_size > 0) {
    kernel.use_subgroups();
    kernel.define("TILE_M", blocking.rows());
    kernel.define("CLUSTER_SIZE", blocking.cluster_size);
    kernel.define("CLUSTER_KEYS", blocking.fragments.n);
    return;
  }
  if (blocking.in_registers) {
    const Fragments matrices = Fragments::chaining(capabilities).value();
    matrices.define_for_attention(kernel);
    kernel.define_flag("AHEAD", blocking.ahead);
    const std::int64_t together = blocking.pass_fragments(work);
    const std::int64_t passes = divide_up(work.value_head_size, blocking.tier.fragment.n) / together;
    kernel.define("PASS_FRAGMENTS", together);
    kernel.define("ALL_PASSES(DO)", written_out(blocking.fragments.m, passes));
    kernel.define("ALL_ROWS(DO)", written_out(blocking.fragments.m, matrices.lane_rows()));
  } else {
    if (capabilities.subgroup_size != 0) kernel.use_subgroups();
    if (capabilities.registers.scarce) kernel.define_flag("LEAN", true);
    blocking.tier.define(kernel);
    kernel.define("ROW_GROUP_SIZE", blocking.row_threads());
  }
  blocking.subgroups.define(kernel, "SUBGROUPS");
  blocking.fragments.define(kernel, "FRAGMENTS");
  kernel.define("PADDED_HEAD_SIZE", round_up(work.head_size, blocking.tier.fragment.k));
  kernel.define("PADDED_VALUE_HEAD_SIZE", round_up(work.value_head_size, blocking.tier.fragment.n));
  kernel.define_flag("INTEGER", false);
}

/// What the workgroups that share a row's keys leave to be joined.
struct SplitResults {
  Value partials;
  Value statistics;
};

SplitResults store_splits(Encoder& encoder, Kernel& kernel, const AttentionSize& size, std::int64_t splits,
                          std::int64_t lanes) {
  // One tensor, and so one binding, has each row's accumulators and then its statistics.
  const Value both = encoder.scratch(
      DataType::float32, {splits, size.batch, size.heads(), size.queries, round_up(size.value_head_size, 8) + 8});
  SplitResults results{slice(both, -1, 0, size.value_head_size), slice(both, -1, both.size(-1) - 2, 2)};
  kernel.write("statistics", results.statistics, results.statistics.shape, 2);
  kernel.result({.outputs = {results.partials}}, results.partials.shape, lanes);
  return results;
}

}  // namespace

bool Attention::has_kernel(const Operation& operation, const Capabilities& capabilities) const {
  const auto is_double = [](const Value& x) { return x.type == DataType::float64; };
  return size_.head_size > 0 && std::ranges::none_of(operation.inputs, is_double) &&
         !blockings_for(workload_of(size_, options_), capabilities, false).empty();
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

void Attention::define_masking(Kernel& kernel, const Operation& operation, const Blocking& blocking) const {
  const bool hinted = recognized_ && recognized_->hidden_below;
  // A workgroup with a part of the keys cannot tell that a row is hidden whole, and so takes no hint. One query
  // has no use for it.
  const bool structured = !hinted || (blocking.splits == 1 && blocking.cluster_size == 0);
  if (has_lengths_) kernel.read("lengths", operands_of(operation).lengths.value(), {size_.batch});
  if (has_starts_) kernel.read("starts", operands_of(operation).starts.value(), {size_.batch});
  kernel.define("GROUP", size_.group);
  kernel.define("SPLITS", blocking.splits);
  kernel.define_flag("CAUSAL", structured && options_.causal);
  kernel.define_flag("WINDOWED", structured && options_.window.has_value());
  kernel.define_flag("LENGTHS", has_lengths_);
  kernel.define_flag("QUERIES_LAST", !options_.offset);
  kernel.define_flag("SKIP_ONLY", hinted && structured);
  kernel.pass("QUERIES", size_.queries);
  kernel.pass("KEYS", size_.keys);
  kernel.pass("KV_HEADS", size_.kv_heads);
  kernel.pass("ALL_KV_HEADS", size_.batch * size_.kv_heads);
  kernel.pass("OFFSET", options_.offset.value_or(0));
  kernel.pass("WINDOW", options_.window.value_or(0));
  if (hinted) kernel.pass_real("HIDDEN_BELOW", *recognized_->hidden_below);
}

void Attention::define_normalizer(Kernel& kernel, const Operation& operation, bool reads_sinks) const {
  if (has_sinks_ && reads_sinks) kernel.read("sinks", operands_of(operation).sinks.value(), {size_.heads()});
  kernel.define_flag("SINKS", has_sinks_ && reads_sinks);
  kernel.define("EMPTY_ROWS", static_cast<std::int64_t>(recognized_ ? recognized_->empty_rows : EmptyRows::zero));
}

void Attention::join_splits(Encoder& encoder, const Operation& operation, const Value& partials,
                            const Value& statistics) const {
  const std::int64_t splits = partials.size(0);
  const std::int64_t columns = size_.value_head_size;
  const std::int64_t lanes = lanes_for(columns, 4);
  const Size rows = size_.batch * size_.heads() * size_.queries;
  Kernel kernel = encoder.kernel("attention_splits.comp");
  kernel.read("partials", partials, {splits, rows, columns}, lanes);
  kernel.read("statistics", statistics, {splits, rows, 2}, 2);
  define_normalizer(kernel, operation, true);
  kernel.result(operation, {rows, columns}, lanes);
  kernel.define("SPLITS", splits);
  kernel.define("VALUE_HEAD_SIZE", columns);
  kernel.pass("HEADS", size_.heads());
  kernel.pass("QUERIES", size_.queries);
  encoder.dispatch_items(std::move(kernel), rows * (columns / lanes), "joining splits");
}

void Attention::encode(Encoder& encoder, const Operation& operation) const {
  const auto& [batch, kv_heads, group, queries, keys, head_size, value_head_size] = size_;
  const bool halves =
      std::ranges::all_of(std::span(operation.inputs).first(3), [&](const Value& x) { return encoder.tensor(x).half; });
  const Expression function = score_function(operation);
  Workload work = workload_of(size_, options_);
  work.biased = !function.operands.empty();
  work.in_images = encoder.tensor(operation.inputs[0]).image.has_value();
  const Blocking blocking = choose_blocking(encoder, work, halves);
  const std::int64_t word_lanes = blocking.cluster_size > 0 ? 8 : blocking.tier.word_lanes;
  const std::int64_t neighbours =
      blocking.in_registers ? Fragments::chaining(encoder.capabilities()).value().neighbours() : 1;

  Kernel kernel = encoder.kernel(blocking.shader());
  const std::int64_t value_lanes = lanes_for(value_head_size, word_lanes);
  kernel.read("queries", operation.inputs[0], {batch, size_.heads(), queries, head_size},
              lanes_for(head_size, blocking.in_registers ? neighbours : word_lanes));
  const auto extents = [&](const Value& x, std::int64_t size) {
    return has_starts_ ? x.shape : Sizes{size_.batch, size_.kv_heads, size_.keys, size};
  };
  kernel.read("keys", operation.inputs[1], extents(operation.inputs[1], head_size), lanes_for(head_size, word_lanes));
  kernel.read("values", operation.inputs[2], extents(operation.inputs[2], value_head_size), value_lanes);
  const std::optional<double> factor = blocking.in_registers ? factor_of(function) : std::nullopt;
  kernel.apply("score", factor ? Expression() : function, DataType::float32, size_.scores(),
               lanes_for(keys, neighbours));
  if (factor) kernel.pass_real("SCORE_SCALE", *factor);
  if (!factor) kernel.define("SCORE_SCALE", "1.0");
  define_masking(kernel, operation, blocking);
  define_normalizer(kernel, operation, blocking.splits == 1);
  define_blocking(kernel, blocking, work, encoder.capabilities());
  const bool hides = has_lengths_ || options_.causal || options_.window || !always_multiple(keys, blocking.keys());
  kernel.define_flag("EDGE_BLOCKS", hides);
  // A second loop is worth its code only where it takes most of the blocks.
  kernel.define_flag("PLAIN_BLOCKS", !hides || (!options_.window && work.keys > 4 * blocking.splits * blocking.keys()));
  allow_quotients(kernel, blocking.workgroups(work));

  const std::int64_t result_lanes = blocking.cluster_size > 0 ? 4 : value_lanes;
  std::optional<SplitResults> split_results;
  if (blocking.splits > 1) {
    split_results = store_splits(encoder, kernel, size_, blocking.splits, result_lanes);
  } else {
    kernel.result(operation, {batch, size_.heads(), queries, value_head_size}, result_lanes);
  }
  const Size tiles = divide_up(queries * group, Size(blocking.rows()));
  kernel.pass("TILES_M", tiles);
  kernel.count_arithmetic(2.0 * static_cast<double>(work.heads * work.rows) *
                          static_cast<double>(work.keys * (head_size + value_head_size)));
  encoder.dispatch(std::move(kernel), blocking.threads(), blocking.splits * batch * kv_heads * tiles, blocking.name());
  if (split_results) join_splits(encoder, operation, split_results->partials, split_results->statistics);
}

}  // namespace hekla

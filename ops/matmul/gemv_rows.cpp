#include "ops/matmul/gemv_rows.hpp"

#include <algorithm>
#include <utility>

#include "backend/base/formatted.hpp"
#include "backend/execution/encoder.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/matmul/gemv_tiles.hpp"

namespace hekla {
namespace {

/// Cooperative matrices take halves, and both matmuls of a gated unit need their weights in one format.
bool suits_spans(const Encoder& encoder, const GemvRows::Form& form, const GemvRows::Operands& operands) {
  const std::shared_ptr<const WeightFormat> format = encoder.tensor(operands.right).format;
  const auto suits = [&](const Value& weights) {
    const DeviceTensor own = encoder.tensor(weights);
    return own.half && has_spans(weights, own.format.get(), encoder.capabilities()) && *own.format == *format;
  };
  return suits(operands.right) && suits(operands.second.value_or(operands.right)) &&
         (form.epsilon || encoder.tensor(operands.left).half);
}

GemvTile choose_tile(Encoder& encoder, const GemvRows::Form& form, const GemvRows::Operands& operands) {
  const Capabilities& capabilities = encoder.capabilities();
  const DeviceTensor weights = encoder.tensor(operands.right);
  const std::int64_t most_lanes =
      weights.format ? lanes_for(weights.format->group_size, 16) : 128 / static_cast<int>(bits_of(weights.storage));
  GemvWorkload work{form.size.upper_bound(), form.gate ? 2 : 1, lanes_for(form.size.k, most_lanes),
                    form.epsilon || form.branch};
  std::vector<GemvTile> tiles = scalar_gemv_tiles(work, capabilities);
  if (suits_spans(encoder, form, operands)) {
    work.span_words = weights.format->spans()->words;
    const std::vector<GemvTile> with_spans = span_gemv_tiles(work, capabilities);
    // A driver for the CPU compiles the scalar kernel much sooner.
    tiles.insert(capabilities.unrolls ? tiles.begin() : tiles.end(), with_spans.begin(), with_spans.end());
  }
  if (!capabilities.tuning) return tiles[0];
  std::vector<std::string> names(tiles.size());
  std::ranges::transform(tiles, names.begin(), &GemvTile::name);
  std::string task = formatted("{} by {}", GemvRows({work.most, form.has_experts, form.gate, form.epsilon}).describe(),
                               weights.format ? weights.format->describe() : std::string(name_of(weights.storage)));
  return tiles[encoder.choose(std::move(task), std::move(names), 0)];
}

void define_spans(Kernel& kernel, const GemvTile& tile, const GemvRows::Form& form, const Capabilities& capabilities) {
  const Fragments matrices = Fragments::swapped(capabilities).value();
  const std::int64_t slices = tile.threads / matrices.tier().subgroup_threads / tile.sharers;
  matrices.define_for_matmul(kernel, 1);
  kernel.define_flag("SUBGROUP_ARITHMETIC", true);
  kernel.define("SHARERS", tile.sharers);
  kernel.define("USED_RESULTS", matrices.results_within(tile.rows));
  kernel.define_flag("SCALED", form.epsilon || form.branch);
  kernel.define_flag("GUARDED", !always_multiple(form.size.k, slices * span_step(matrices)));
}

}  // namespace

GemvRows::Operands GemvRows::operands_of(const Operation& operation) const {
  Operands operands{operation.inputs[0], operation.inputs[1]};
  std::size_t next = 2;
  if (form_.has_experts) operands.experts = operation.inputs[next++];
  if (form_.gate) operands.second = operation.inputs[next++];
  if (form_.has_gains) operands.gains = operation.inputs[next];
  return operands;
}

void GemvRows::assign(Operation& operation, Form form, const Operands& operands) {
  form.has_experts = operands.experts.has_value();
  form.has_gains = operands.gains.has_value();
  operation.inputs = {operands.left, operands.right};
  for (const std::optional<Value>& x : {operands.experts, operands.second, operands.gains}) {
    if (x) operation.inputs.push_back(*x);
  }
  if (form.branch) std::ranges::copy(form.branch->epilogue.operands, std::back_inserter(operation.inputs));
  operation.primitive = std::make_shared<GemvRows>(std::move(form));
}

InputUse GemvRows::use_of(std::size_t input) const {
  if (input == 0 && (form_.epsilon || form_.branch)) return InputUse::normalized;
  const bool is_second = form_.gate && input == (form_.has_experts ? 3U : 2U);
  return input < 2 || is_second ? InputUse::multiplied : InputUse::bias;
}

std::string GemvRows::describe() const {
  const auto& [batch, m, n, k] = form_.size;
  return formatted("matmul {}x{}x{}x{}{}{}{}{}", batch, m, n, k, form_.has_experts ? ", by experts" : "",
                   form_.branch ? ", after a branch" : "", form_.epsilon ? ", normalized" : "",
                   form_.gate ? ", gated" : "");
}

std::vector<Tensor> GemvRows::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  if (!form_.has_experts || form_.gate || form_.epsilon) fail("{} runs only on a device", describe());
  const auto [batch, m, n, k] = form_.size.numbers();
  const Reals left = reals_of(inputs[0]);
  const Reals right = reals_of(inputs[1]);
  const Integers experts = integers_of(inputs[2]);
  Reals y(batch * m * n);
  for (std::int64_t place = 0; place < y.size(); ++place) {
    const std::int64_t row = place / n;
    y[place] = (left.segment(row * k, k) * right.segment((experts[row / m] * n + place % n) * k, k)).sum();
  }
  return {make_tensor(operation.outputs[0].type, operation.outputs[0].shape, y)};
}

void GemvRows::encode(Encoder& encoder, const Operation& operation) const {
  const auto& [batch, m, n, k] = form_.size;
  const Operands operands = operands_of(operation);
  const MatmulSize most = form_.size.upper_bound();
  const GemvTile tile = choose_tile(encoder, form_, operands);

  Kernel kernel = encoder.kernel(tile.has_spans() ? "gemv_spans.comp" : "gemv_rows.comp");
  const Size matrices = operands.experts ? operands.right.count() / (n * k) : batch;
  const auto read_weights = [&](std::string_view name, const Value& x) {
    if (tile.has_spans()) {
      kernel.read_spans(name, x, {matrices, n, k});
    } else {
      kernel.read(name, decoded_as_floats(x), {matrices, n, k}, tile.lanes);
    }
    kernel.count_unread(x, std::max<std::int64_t>(matrices.upper_bound() - most.batch, 0) * most.n * most.k);
  };
  kernel.read("left", operands.left, {form_.branch ? Size(1) : batch, m, k}, tile.lanes);
  if (form_.branch) {
    Expression epilogue = form_.branch->epilogue;
    std::ranges::copy(std::span(operation.inputs).last(epilogue.operands.size()), epilogue.operands.begin());
    kernel.apply("joined", epilogue, DataType::float32, {k}, tile.lanes);
    kernel.write("stream", operation.outputs[1], {k}, tile.lanes);
    kernel.pass_real("BRANCH_EPSILON", form_.branch->epsilon);
  }
  read_weights("right", operands.right);
  if (operands.experts) kernel.read("experts", *operands.experts, {batch});
  if (operands.gains) kernel.read("gains", *operands.gains, {k}, tile.lanes);
  if (form_.gate) {
    read_weights("second", operands.second.value());
    kernel.apply("of_first", form_.gate->first, DataType::float32, {1});
    kernel.apply("of_second", form_.gate->second, DataType::float32, {1});
  }
  if (form_.epsilon) kernel.pass_real("EPSILON", *form_.epsilon);
  kernel.result(operation, {batch, m, n});
  if (tile.has_spans()) {
    define_spans(kernel, tile, form_, encoder.capabilities());
  } else if (encoder.capabilities().subgroup_size != 0) {
    kernel.use_subgroups();
  }
  kernel.define("TILE_M", tile.rows);
  kernel.define("TILE_N", tile.columns);
  kernel.pass("M", m);
  kernel.pass("N", n);
  kernel.pass("K", k);
  const Size tiles_m = divide_up(m, Size(tile.rows));
  const Size tiles_n = divide_up(n, Size(tile.columns));
  // Divisions would be a large part of a workgroup's time.
  if (most.m <= tile.rows) {
    kernel.define("TILES_M", 1);
  } else {
    kernel.pass("TILES_M", tiles_m);
  }
  kernel.define_flag("BATCHED", most.batch > 1);
  kernel.pass("TILES_N", tiles_n);
  kernel.count_arithmetic(form_.size.arithmetic() * (form_.gate ? 2 : 1));
  encoder.dispatch(std::move(kernel), tile.threads, batch * tiles_m * tiles_n, "gemv " + tile.name());
}

Value expert_matmul(Builder& b, const Value& x, const Value& weights, const Value& experts) {
  if (x.type != weights.type) fail("the types {} and {} differ", name_of(x.type), name_of(weights.type));
  Sizes shape = x.shape;
  shape.back() = weights.size(1);
  const GemvRows::Form form{.size = {experts.count(), 1, weights.size(1), weights.size(2)}, .has_experts = true};
  return b.emit(std::make_shared<GemvRows>(form), {x, weights, experts}, x.type, shape);
}

}  // namespace hekla

#include "ops/matmul/gemv_rows.hpp"

#include <bit>
#include <numeric>
#include <utility>

#include "backend/base/formatted.hpp"
#include "backend/execution/encoder.hpp"
#include "backend/execution/host_tensor.hpp"

namespace hekla {
namespace {

/// What a workgroup of shaders/gemv_rows.comp takes.
struct RowsTile {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t products = 1;  ///< Two in a gated unit.
  std::int64_t lanes = 1;     ///< The elements of K that a thread takes at once.
  std::int64_t threads = 1;

  [[nodiscard]] std::int64_t sums() const { return rows * columns * products; }
  /// A thread's runs of the rows and of one column, its packed weights, and its sums while they are exchanged.
  [[nodiscard]] std::int64_t held_words() const { return (rows + 1) * lanes + 4 * columns * products + 2 * sums(); }
  [[nodiscard]] std::string name() const {
    return formatted("{}x{} by {} threads of {}", rows, columns, threads, lanes);
  }
  [[nodiscard]] bool fits(const Capabilities& capabilities) const {
    constexpr std::int64_t most_sums = 64;
    const std::int64_t subgroup = std::max(capabilities.subgroup_size, 1U);
    return std::cmp_less_equal(threads, capabilities.invocations) && threads % subgroup == 0 && sums() <= most_sums &&
           threads / subgroup * (sums() + rows) * 4 <= capabilities.shared_bytes;
  }
};

/// Enough threads to fill the device with reads, where K has work for them.
RowsTile usual_tile(const MatmulSize& most, std::int64_t products, std::int64_t lanes,
                    const Capabilities& capabilities) {
  constexpr std::int64_t most_rows = 4;

  constexpr std::int64_t threads_a_core = 1024;
  const auto rows = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(most.m, most_rows)));
  // More columns spread the cost of reading the left rows, and fewer give a small matrix more threads.
  const bool is_small =
      (most.batch * most.n * most.k * products) / (8 * lanes) < 2 * threads_a_core * capabilities.compute_units;
  const std::int64_t weights_a_thread = is_small ? 4 : 8;
  RowsTile tile{.rows = rows,
                .columns = weights_a_thread / products,
                .products = products,
                .lanes = lanes_for(lanes, rows > 2 ? 8 : 16),
                .threads = std::max(capabilities.subgroup_size, 32U)};
  while (tile.columns > 1 && !capabilities.registers.hold(tile.held_words(), tile.threads)) tile.columns /= 2;
  const std::int64_t workgroups = most.batch * divide_up(most.m, Size(rows)) * divide_up(most.n, Size(tile.columns));
  for (RowsTile wider = tile; wider.fits(capabilities); wider.threads *= 2) {
    tile = wider;
    const bool enough = tile.threads >= 128 && workgroups * tile.threads >= threads_a_core * capabilities.compute_units;
    if (enough || tile.threads * tile.lanes >= most.k || tile.threads >= 256) break;
  }
  return tile;
}

RowsTile choose_tile(Encoder& encoder, const std::string& task, const RowsTile& usual, std::int64_t most_lanes) {
  if (!encoder.capabilities().tuning) return usual;
  std::vector<RowsTile> tiles{usual};
  std::vector<std::string> names{usual.name()};
  for (const std::int64_t columns : {2, 4, 8, 16}) {
    for (const std::int64_t threads : {32, 64, 128, 256, 512}) {
      const RowsTile tile{usual.rows, columns, usual.products, std::min(usual.lanes, most_lanes), threads};
      if (!tile.fits(encoder.capabilities()) || tile.name() == names[0]) continue;
      tiles.push_back(tile);
      names.push_back(tile.name());
    }
  }
  return tiles[encoder.choose(task, std::move(names), 0)];
}

/// A quantized weight is then not rounded to the model's narrow floats, which would cost more than decoding it.
Value as_floats(Value x) {
  x.type = DataType::float32;
  return x;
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
  const DeviceTensor weights = encoder.tensor(operands.right);
  const std::int64_t most_lanes = weights.format ? lanes_for(k, lanes_for(weights.format->group_size, 16))
                                                 : lanes_for(k, 128 / static_cast<int>(bits_of(weights.storage)));
  const MatmulSize most = form_.size.upper_bound();
  const std::string task =
      formatted("{} by {}", GemvRows({most, form_.has_experts, form_.gate, form_.epsilon}).describe(),
                weights.format ? weights.format->describe() : std::string(name_of(weights.storage)));
  const RowsTile tile =
      choose_tile(encoder, task, usual_tile(most, form_.gate ? 2 : 1, most_lanes, encoder.capabilities()), most_lanes);

  Kernel kernel = encoder.kernel("gemv_rows.comp");
  const Size matrices = operands.experts ? operands.right.count() / (n * k) : batch;
  const auto read_weights = [&](std::string_view name, const Value& x) {
    kernel.read(name, as_floats(x), {matrices, n, k}, tile.lanes);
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
  if (encoder.capabilities().subgroup_size != 0) kernel.use_subgroups();
  kernel.define("TILE_M", tile.rows);
  kernel.define("TILE_N", tile.columns);
  kernel.pass("M", m);
  kernel.pass("N", n);
  kernel.pass("K", k);
  const Size tiles_m = divide_up(m, Size(tile.rows));
  const Size tiles_n = divide_up(n, Size(tile.columns));
  kernel.pass("TILES_M", tiles_m);
  kernel.pass("TILES_N", tiles_n);
  kernel.count_arithmetic(form_.size.arithmetic() * static_cast<double>(tile.products));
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

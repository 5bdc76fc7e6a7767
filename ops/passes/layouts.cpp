#include <algorithm>
#include <map>

#include "ops/matmul/matmul.hpp"
#include "ops/matmul/unfold.hpp"
#include "ops/normalize/row_scaling.hpp"
#include "ops/passes/passes.hpp"
#include "ops/quantize/affine.hpp"
#include "ops/raster/raster.hpp"
#include "ops/regroup.hpp"

namespace hekla {
namespace {

/// The halves or bytes in a word of the matmul kernel, which may not straddle two pixels.
std::int64_t channel_multiple(const Value& x) { return bits_of(x.type) == 8 ? 16 : 8; }

bool is_along_memory(const Value& x) { return x.size(-1) == 1 || x.strides.back() == 1; }

/// Whether a matmul with weights would read a large left operand across memory, and could read a copy in words.
bool has_transposed_rows(const Program& program, const Operation& matmul) {
  constexpr std::int64_t least_side = 32;
  const auto [batch, m, n, k] = matmul.as<MatMul>()->size();
  const Value& x = matmul.inputs[0];
  return program.slot(matmul.inputs[1].tensor).constant && !is_along_memory(x) && always_equal(batch, 1) &&
         always_multiple(k, channel_multiple(x)) &&
         std::min({m.upper_bound(), n.upper_bound(), k.upper_bound()}) >= least_side;
}

/// Whether a norm or a softmax would store so many single elements that a transposing copy after it is faster.
bool would_scatter(const Operation& producer, const Value& to, const Capabilities& capabilities) {
  constexpr std::int64_t elements_a_core = 4096;
  const Runs runs = runs_of(to);
  return producer.as<RowScaling>() != nullptr &&
         to.count().upper_bound() > elements_a_core * capabilities.compute_units && runs.back().stride != 1 &&
         runs.back().size.upper_bound() >= 32;
}

class LayoutConverter {
 public:
  explicit LayoutConverter(Program& program) : program_(program), b_(program) {}

  void arrange(Operation& operation) {
    if (operation.as<Convolution>() != nullptr) {
      arrange_convolution(operation);
    } else if (operation.as<MatMul>() != nullptr) {
      for (Value& x : operation.inputs) {
        if (program_.slot(x.tensor).constant && !is_along_memory(x))
          x = broadcast(packed_weight(unbroadcast(x)), x.shape);
      }
      if (has_transposed_rows(program_, operation)) operation.inputs[0] = packed(operation.inputs[0]);
    }
  }

  /// Lets an operation that needs no layout of its own read the packing that another has chosen, so that one is enough.
  void share_weights(Operation& operation) const {
    if (repacked_.empty() || operation.as<MatMul>() != nullptr || operation.as<Convolution>() != nullptr) return;
    const auto follow = [&](Value& x) {
      const auto found = repacked_.find(x.tensor);
      const std::optional<Value> view = found == repacked_.end() ? std::nullopt : seen_through(x, found->second);
      if (view && view->shape == x.shape) x = *view;
    };
    std::ranges::for_each(operation.inputs, follow);
    std::ranges::for_each(operation.epilogue.operands, follow);
  }

  /// `x` in row-major order, with zeros added to its last axis. Each conversion is made once.
  Value packed(const Value& x, std::int64_t padding = 0) {
    if (padding == 0 && program_.is_whole(x)) return x;
    if (const Value* const known = find_made(x, padding)) return *known;
    Sizes shape = x.shape;
    if (padding > 0) shape.back() += padding;
    const Value y = program_.add_tensor(x.type, shape);
    b_.copy(x, padding > 0 ? slice(y, -1, 0, x.size(-1)) : y);
    if (padding > 0) b_.copy(b_.filled({}, 0, x.type), slice(y, -1, x.size(-1), padding));
    return made_.emplace(x.tensor, Conversion{x, padding, y})->second.result;
  }

 private:
  void arrange_convolution(Operation& operation) {
    const Convolution convolution = *operation.as<Convolution>();
    const Window& window = convolution.window();
    Value& x = operation.inputs[0];
    Value& weights = operation.inputs[1];
    if (convolution.has_narrow_groups(operation)) {
      weights = move_axis(packed_weight(move_axis(weights, 0, -1)), -1, 0);
      if (!is_along_memory(x)) x = packed(x);
      return;
    }
    const bool padded = convolution.groups() == 1 && !program_.slot(weights.tensor).format;
    if (padded && x.size(-1) < channel_multiple(x) && convolution.padding() == 0 && window.size.back() > 1 &&
        !window.transposed && !program_.slot(x.tensor).constant) {
      unfold_last_axis(b_, operation, channel_multiple(x));
      weights = packed(weights, x.size(-1) - weights.size(-1));
      return;
    }
    const std::int64_t padding = round_up(weights.size(-1), padded ? channel_multiple(x) : 1) - weights.size(-1);
    weights = padding > 0 ? packed(weights, padding) : packed_weight(weights);
    if (padding > 0 || !is_along_memory(x)) x = packed(x, padding);
  }

  /// Like `packed`, but a quantized weight stays in its format, and so stays as it is if that cannot have this order.
  Value packed_weight(const Value& x) {
    if (!program_.slot(x.tensor).format) return packed(x);
    if (is_contiguous(x)) return x;
    if (const Value* const known = find_made(x, 0)) return *known;
    const std::optional<Value> y = repack_affine(b_, x);
    if (y) repacked_.emplace(x.tensor, permute(*y, memory_order(x)));
    return made_.emplace(x.tensor, Conversion{x, 0, y.value_or(x)})->second.result;
  }

  struct Conversion {
    Value source;
    std::int64_t padding = 0;
    Value result;
  };
  [[nodiscard]] const Value* find_made(const Value& x, std::int64_t padding) const {
    for (auto [made, end] = made_.equal_range(x.tensor); made != end; ++made) {
      const Value& source = made->second.source;
      if (made->second.padding == padding && always_equal(source.shape, x.shape) && same_elements(source, x))
        return &made->second.result;
    }
    return nullptr;
  }

  Program& program_;
  Builder b_;
  std::multimap<TensorId, Conversion> made_;
  /// For a quantized weight, the view of its new packing that shows its elements in their old order.
  std::map<TensorId, Value> repacked_;
};

}  // namespace

void convert_layouts(Program& program, const Capabilities& /*capabilities*/) {
  LayoutConverter converter(program);
  const std::vector<std::size_t> live = program.live_operations();
  for (const std::size_t index : live) {
    Operation& operation = program.operation(index);
    const std::size_t first = program.operation_count();
    converter.arrange(operation);
    if (!operation.sources.empty()) program.name_source(first, operation.sources[0]);
  }
  for (const std::size_t index : live) converter.share_weights(program.operation(index));
  for (Value& output : program.outputs) {
    if (!program.is_known(output)) output = converter.packed(output);
  }
}

void write_through_copies(Program& program, const Capabilities& capabilities) {
  const std::vector<int> uses = program.use_counts();
  for (const std::size_t index : program.live_operations()) {
    Operation& copy = program.operation(index);
    if (copy.as<Raster>() == nullptr || !copy.epilogue.terms.empty()) continue;
    const Value& from = copy.inputs[0];
    const Value& to = copy.outputs[0];
    const Operation* const producer = program.producer(from);
    const Shape order = memory_order(from);
    if (producer == nullptr || uses[from.tensor] != 1 || !program.is_whole(permute(from, order))) continue;
    // A destination of several pages could take the producer past its bindings.
    if (from.shape != to.shape ||
        size_of(to.type, program.slot(to.tensor).count.upper_bound()) > page_bytes(capabilities))
      continue;
    if (would_scatter(*producer, permute(to, order), capabilities)) continue;
    Operation moved = *producer;
    moved.outputs = {permute(to, order)};
    copy = std::move(moved);
  }
}

}  // namespace hekla

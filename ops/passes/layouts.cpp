#include <map>

#include "ops/elementwise/elementwise.hpp"
#include "ops/passes/passes.hpp"
#include "ops/product/product.hpp"
#include "ops/product/unfold.hpp"
#include "ops/raster/raster.hpp"
#include "ops/regroup.hpp"

namespace hekla {
namespace {

// A word of the product kernel holds this many halves, and may not straddle two pixels.
constexpr std::int64_t channel_multiple = 8;

bool is_along_memory(const Value& x) { return x.size(-1) == 1 || x.strides.back() == 1; }

class Converter {
 public:
  explicit Converter(Program& program) : program_(program), b_(program) {}

  void arrange(Operation& operation) {
    program_.source = operation.sources.empty() ? nullptr : operation.sources[0];
    if (operation.as<Convolution>() != nullptr) {
      arrange_convolution(operation);
    } else if (operation.as<MatMul>() != nullptr) {
      for (Value& x : operation.inputs) {
        if (program_.slot(x.tensor).constant && !is_along_memory(x))
          x = broadcast(packed_weight(unbroadcast(x)), x.shape);
      }
    }
  }

  /// `x` in row-major order, with zeros added to its last axis. Each conversion is made once.
  Value packed(const Value& x, std::int64_t padding = 0) {
    if (padding == 0 && program_.is_whole(x)) return x;
    const auto [known, fresh] = made_.try_emplace(key_of(x, padding));
    if (!fresh) return known->second;
    Shape shape = x.shape;
    if (padding > 0) shape.back() += padding;
    const Value y = program_.add_tensor(x.type, shape);
    b_.copy(x, padding > 0 ? slice(y, -1, 0, x.size(-1)) : y);
    if (padding > 0) b_.copy(b_.filled({}, 0, x.type), slice(y, -1, x.size(-1), padding));
    return known->second = y;
  }

 private:
  void arrange_convolution(Operation& operation) {
    const Convolution convolution = *operation.as<Convolution>();
    const Window& window = convolution.window();
    Value& x = operation.inputs[0];
    Value& weights = operation.inputs[1];
    if (convolution.is_depthwise(operation)) {
      weights = move_axis(packed_weight(move_axis(weights, 0, -1)), -1, 0);
      if (!is_along_memory(x)) x = packed(x);
      return;
    }
    const bool padded = convolution.groups() == 1 && !is_widened(weights);
    if (padded && x.size(-1) < channel_multiple && window.size.back() > 1 && !window.transposed &&
        !program_.slot(x.tensor).constant) {
      unfold_last_axis(b_, operation, channel_multiple);
      weights = packed(weights, x.size(-1) - weights.size(-1));
      return;
    }
    const std::int64_t padding = round_up(weights.size(-1), padded ? channel_multiple : 1) - weights.size(-1);
    weights = padding > 0 ? packed(weights, padding) : packed_weight(weights);
    if (padding > 0 || !is_along_memory(x)) x = packed(x, padding);
  }

  /// Whether `x` is a constant that the device computes element by element, as it does a quantized weight.
  [[nodiscard]] bool is_widened(const Value& x) const {
    const Operation* const producer = program_.slot(x.tensor).constant ? program_.producer(x) : nullptr;
    return producer != nullptr && producer->as<Elementwise>() != nullptr;
  }

  /// Like `packed`, but a widened weight is made from packed operands, so that it is never copied.
  Value packed_weight(const Value& x) {
    if (program_.is_whole(x) || !is_widened(x)) return packed(x);
    if (const auto known = made_.find(key_of(x, 0)); known != made_.end()) return known->second;
    Operation moved = *program_.producer(x);
    for (Value& operand : moved.epilogue.operands) {
      const std::optional<Value> view = seen_through(x, operand);
      if (!view) return packed(x);
      operand = unbroadcast(*view).count() == x.count() ? packed_weight(*view) : *view;
    }
    const Value y = program_.add_tensor(x.type, x.shape);
    moved.outputs = {y};
    program_.add(std::move(moved));
    program_.slot(y.tensor).folded = false;
    return made_[key_of(x, 0)] = y;
  }

  using Key = std::tuple<TensorId, std::int64_t, Shape, Shape, std::int64_t>;
  static Key key_of(const Value& x, std::int64_t padding) { return {x.tensor, x.offset, x.shape, x.strides, padding}; }

  Program& program_;
  Builder b_;
  std::map<Key, Value> made_;
};

}  // namespace

void convert_layouts(Program& program, const Capabilities& /*capabilities*/) {
  Converter converter(program);
  for (const std::size_t index : program.live_operations()) converter.arrange(program.operation(index));
  program.source = nullptr;
  for (Value& output : program.outputs) {
    if (!program.slot(output.tensor).folded) output = converter.packed(output);
  }
}

void write_through_copies(Program& program, const Capabilities& capabilities) {
  const std::vector<int> uses = program.use_counts();
  for (const std::size_t index : program.live_operations()) {
    Operation& copy = program.operation(index);
    if (copy.as<Raster>() == nullptr || !copy.epilogue.terms.empty()) continue;
    const Value& from = copy.inputs[0];
    const Value& to = copy.outputs[0];
    // A weight's parts must stay whole to be decoded.
    if (program.slot(to.tensor).constant) continue;
    const Operation* const producer = program.producer(from);
    const Shape order = memory_order(from);
    if (producer == nullptr || uses[from.tensor] != 1 || !program.is_whole(permute(from, order))) continue;
    // A destination of several pages could take the producer past its bindings.
    if (from.shape != to.shape || program.slot(to.tensor).count * size_of(to.type) > page_bytes(capabilities)) continue;
    Operation moved = *producer;
    moved.outputs = {permute(to, order)};
    copy = std::move(moved);
  }
}

}  // namespace hekla

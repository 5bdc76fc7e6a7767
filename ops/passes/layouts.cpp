#include <map>

#include "ops/passes/passes.hpp"
#include "ops/product/product.hpp"
#include "ops/raster/raster.hpp"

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
    if (const auto* const convolution = operation.as<Convolution>()) {
      Value& x = operation.inputs[0];
      Value& weights = operation.inputs[1];
      if (convolution->is_depthwise(operation)) {
        weights = move_axis(packed(move_axis(weights, 0, -1)), -1, 0);
        if (!is_along_memory(x)) x = packed(x);
        return;
      }
      const std::int64_t channels = round_up(weights.size(-1), convolution->groups() == 1 ? channel_multiple : 1);
      const std::int64_t padding = channels - weights.size(-1);
      weights = packed(weights, padding);
      if (padding > 0 || !is_along_memory(x)) x = packed(x, padding);
    } else if (operation.as<MatMul>() != nullptr) {
      for (Value& x : operation.inputs) {
        if (program_.slot(x.tensor).folded && !is_along_memory(x)) x = broadcast(packed(unbroadcast(x)), x.shape);
      }
    }
  }

  /// `x` in row-major order, with zeros added to its last axis. Each conversion is made once.
  Value packed(const Value& x, std::int64_t padding = 0) {
    if (padding == 0 && program_.is_whole(x)) return x;
    const auto [known, fresh] = made_.try_emplace({x.tensor, x.offset, x.shape, x.strides, padding});
    if (!fresh) return known->second;
    Shape shape = x.shape;
    if (padding > 0) shape.back() += padding;
    const Value y = program_.add_tensor(x.type, shape);
    program_.slot(y.tensor).wide = program_.slot(x.tensor).wide;
    b_.copy(x, padding > 0 ? slice(y, -1, 0, x.size(-1)) : y);
    if (padding > 0) b_.copy(b_.filled({}, 0, x.type), slice(y, -1, x.size(-1), padding));
    return known->second = y;
  }

 private:
  Program& program_;
  Builder b_;
  std::map<std::tuple<TensorId, std::int64_t, Shape, Shape, std::int64_t>, Value> made_;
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

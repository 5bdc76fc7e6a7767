#include "ops/bit_cast/bit_cast.hpp"

#include "backend/base/formatted.hpp"
#include "backend/execution/encoder.hpp"
#include "ops/builtin.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

/// Reads the bits of each element as another type, which no arithmetic can do for floats.
class BitCast final : public Primitive {
 public:
  explicit BitCast(DataType type) : type_(type) {}

  [[nodiscard]] std::string describe() const override { return formatted("bit cast to {}", name_of(type_)); }

  [[nodiscard]] Doubles doubles() const override { return Doubles::moved; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& /*operation*/,
                                             std::span<const Tensor> inputs) const override {
    return {Tensor(type_, inputs[0].shape(), inputs[0].bytes(), std::make_shared<const Tensor>(inputs[0]))};
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Value& x = operation.inputs[0];
    if (size_of(type_) == 8 && encoder.capabilities().narrows_float64) {
      fail("the bits of a float64 are kept only at the model's own precision");
    }
    Kernel kernel = encoder.kernel("bit_cast.comp");
    kernel.read("source", x, {x.count()});
    kernel.result(operation, {x.count()});
    kernel.define("TO_BITS", formatted("encode_{}", name_of(x.type)));
    kernel.define("FROM_BITS", formatted("decode_{}", name_of(type_)));
    encoder.dispatch_items(std::move(kernel), x.count());
  }

 private:
  DataType type_;
};

}  // namespace

Value bit_cast(Builder& b, const Value& x, DataType type) {
  if (size_of(type) != size_of(x.type)) fail("{} and {} differ in width", name_of(x.type), name_of(type));
  if (type == x.type || (!is_float(type) && !is_float(x.type))) return b.cast(x, type);
  b.keep_node_in_fp32();
  return b.emit(std::make_shared<BitCast>(type), {x}, type, x.shape);
}

void add_bit_cast_rules(Rules& rules) {
  const auto rule = [](Builder& b, const Call& call) { return bit_cast(b, call.input(0), call.type("to")); };
  rules.add("BitCast", rule, 26).checks(element_type("to"));
}

}  // namespace hekla

// The QLinear family: an operator between DequantizeLinear and QuantizeLinear.

#include "ops/builtin.hpp"
#include "ops/microsoft/contract.hpp"
#include "ops/microsoft/standard.hpp"

namespace hekla {
namespace {

/// The input at `index`, by the scale and the zero point that follow it.
Value dequantized_input(Builder& b, const Call& call, std::size_t index) {
  return standard(b, "DequantizeLinear", {call.input(index), call.input(index + 1), call.optional_input(index + 2)});
}

/// A zero point that is left out has the type of `like`.
Value zero_point_or(Builder& b, const Call& call, std::size_t index, const Value& like) {
  return call.optional_input(index).value_or(b.filled({}, 0, like.type));
}

/// By the scale at `index` and the zero point after it.
Value quantized_output(Builder& b, const Call& call, const Value& y, std::size_t index, const Value& like) {
  return standard(b, "QuantizeLinear", {y, call.input(index), zero_point_or(b, call, index + 1, like)});
}

/// Gives an operator on images its channels first, if the node has them last.
template <class Work>
Value in_layout(const Call& call, const Value& x, const Work& work) {
  return call.flag("channels_last") ? channels_last(work(channels_first(x))) : work(x);
}

auto qlinear_unary(std::string op) {
  return [op = std::move(op)](Builder& b, const Call& call) {
    const auto work = [&](const Value& x) { return standard(b, op, {x}, call.node().attributes); };
    return quantized_output(b, call, in_layout(call, dequantized_input(b, call, 0), work), 3, call.input(0));
  };
}

/// ONNX Runtime counts a probability of one as a whole number of steps, rounded down.
Value qlinear_softmax(Builder& b, const Call& call) {
  const Node node{.op = "Softmax",
                  .version = positive_attribute(call, "opset"),
                  .attributes = {{"axis", call.integer("axis", -1)}}};
  const Value steps =
      b.mul(standard_outputs(b, node, {dequantized_input(b, call, 0)})[0], b.floor(b.div(1.0, call.input(3))));
  return rounded_steps(b, steps, zero_point_or(b, call, 4, call.input(0)));
}

auto qlinear_binary(Function function) {
  return [function](Builder& b, const Call& call) {
    const Value y = b.apply(function, {dequantized_input(b, call, 0), dequantized_input(b, call, 3)});
    return quantized_output(b, call, y, 6, call.input(0));
  };
}

Value qlinear_where(Builder& b, const Call& call) {
  const Value y = b.select(call.input(0), dequantized_input(b, call, 1), dequantized_input(b, call, 4));
  return quantized_output(b, call, y, 7, call.input(1));
}

/// The parts are requantized before they are joined, so that only bytes are copied.
Value qlinear_concat(Builder& b, const Call& call) {
  Values parts;
  for (std::size_t index = 2; index == 2 || index < call.node().inputs.size(); index += 3)
    parts.push_back(quantized_output(b, call, dequantized_input(b, call, index), 0, call.input(index)));
  return b.concat(parts, call.require<std::int64_t>("axis"));
}

void check_concat(const Call& call) {
  Contract{.attributes = {"axis"}, .inputs = std::vector<std::string_view>(call.node().inputs.size(), "inputs")}(call);
}

Value qlinear_convolution(Builder& b, const Call& call) {
  return in_layout(call, call.input(0), [&](const Value& x) {
    OptionalValues inputs{x};
    for (std::size_t index = 1; index < call.node().inputs.size(); ++index)
      inputs.push_back(call.optional_input(index));
    return standard(b, "QLinearConv", std::move(inputs), call.node().attributes);
  });
}

}  // namespace

void add_microsoft_qlinear_rules(Rules& rules) {
  const std::vector<std::string_view> unary{"X", "X_scale", "X_zero_point", "Y_scale", "Y_zero_point"};
  const auto add_unary = [&](const std::string& op, std::vector<std::string_view> attributes) {
    rules.add("QLinear" + op, qlinear_unary(op)).checks(Contract{.attributes = std::move(attributes), .inputs = unary});
  };
  add_unary("AveragePool", window_attributes({"ceil_mode", "channels_last", "count_include_pad"}));
  add_unary("GlobalAveragePool", {"channels_last"});
  add_unary("LeakyRelu", {"alpha"});
  add_unary("ReduceMean", {"axes", "keepdims"});
  add_unary("Sigmoid", {});
  rules.add("QLinearSoftmax", qlinear_softmax).checks(Contract{.attributes = {"axis", "opset"}, .inputs = unary});
  const Contract binary{
      .inputs = {"A", "A_scale", "A_zero_point", "B", "B_scale", "B_zero_point", "C_scale", "C_zero_point"}};
  rules.add("QLinearAdd", qlinear_binary(Function::add)).checks(binary);
  rules.add("QLinearMul", qlinear_binary(Function::mul)).checks(binary);
  rules.add("QLinearConcat", qlinear_concat).checks(check_concat);
  rules.add("QLinearConv", qlinear_convolution)
      .checks(Contract{
          .attributes = window_attributes({"channels_last", "group"}),
          .inputs = {"x", "x_scale", "x_zero_point", "w", "w_scale", "w_zero_point", "y_scale", "y_zero_point", "B"}});
  rules.add("QLinearWhere", qlinear_where)
      .checks(Contract{.inputs = {"condition", "X", "x_scale", "x_zero_point", "Y", "y_scale", "y_zero_point",
                                  "z_scale", "z_zero_point"}});
  for (const char* const op : {"QuantizeLinear", "DequantizeLinear"}) {
    const auto rule = [op](Builder& b, const Call& call) {
      return standard(b, op, {call.input(0), call.input(1), call.optional_input(2)}, call.node().attributes);
    };
    rules.add(op, rule).checks(Contract{.attributes = {"axis"}, .inputs = {"x", "scale", "zero_point"}});
  }
}

}  // namespace hekla

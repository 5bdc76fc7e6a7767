// Matmuls on integers whose results are floats, as dynamic quantization makes them, and QGemm.

#include "ops/builtin.hpp"
#include "ops/microsoft/contract.hpp"
#include "ops/microsoft/integer_matmul.hpp"
#include "ops/microsoft/standard.hpp"

namespace hekla {
namespace {

Value integer_accumulators(Builder& b, const ScaledIntegers& left, const ScaledIntegers& right) {
  return standard(b, "MatMulInteger", {left.codes, right.codes, left.zero_point, right.zero_point});
}

Value combined_scale(Builder& b, const ScaledIntegers& left, const ScaledIntegers& right) {
  const auto single = [&](const Value& scale) {
    require_float(scale);
    return b.cast(scale.count() == 1 ? b.reshape(scale, {}) : scale, DataType::float32);
  };
  return b.mul(single(left.scale), single(right.scale));
}

Value scaled_accumulators(Builder& b, const Value& accumulators, const Value& scale) {
  return b.mul(b.cast(accumulators, DataType::float32), broadcast(scale, accumulators.shape));
}

ScaledIntegers dynamically_quantized(Builder& b, const Value& x) {
  const Values parts = standard_outputs(b, {.op = "DynamicQuantizeLinear", .version = Rules::last_opset}, {x});
  return {parts[0], parts[1], parts[2]};
}

Value matmul_integer_to_float(Builder& b, const Call& call) {
  const Value y = scaled_integer_matmul(b, {call.input(0), call.input(2), call.optional_input(4)},
                                        {call.input(1), call.input(3), call.optional_input(5)});
  return plus_input(b, y, call, 6);
}

Value dynamic_quantize_matmul(Builder& b, const Call& call) {
  const Value y = scaled_integer_matmul(b, dynamically_quantized(b, call.input(0)),
                                        {call.input(1), call.input(2), call.optional_input(3)});
  return plus_input(b, y, call, 4);
}

Value quantized_gemm(Builder& b, const Call& call) {
  const auto operand = [&](std::size_t index, std::string_view transposed) {
    return ScaledIntegers{permute(call.input(index), call.flag(transposed) ? Shape{1, 0} : Shape{0, 1}),
                          call.input(index + 1), call.optional_input(index + 2)};
  };
  const ScaledIntegers left = operand(0, "transA");
  const ScaledIntegers right = operand(3, "transB");
  const Value accumulators = plus_input(b, integer_accumulators(b, left, right), call, 6);
  const Value scale = b.mul(combined_scale(b, left, right), call.real("alpha", 1));
  if (!call.optional_input(7) && !call.optional_input(8)) return scaled_accumulators(b, accumulators, scale);
  return rounded_steps(b, scaled_accumulators(b, accumulators, b.div(scale, call.input(7))), call.input(8));
}

/// Takes [direction, input, gate] with parameters for each direction or gate, and gives floats as LSTM takes them.
Value recurrent_weights(Builder& b, const Call& call, std::size_t codes, std::size_t scales) {
  const Value weights = move_axis(call.input(codes), 2, 1);
  const auto floats = [&](const Value& x) { return b.cast(x, DataType::float32); };
  const auto spread = [&](Value x) {
    while (x.rank() < 3) x = unsqueeze(x, x.rank());
    return floats(broadcast(x, weights.shape));
  };
  return b.mul(b.sub(floats(weights), spread(call.input(scales + 1))), spread(call.input(scales)));
}

// ONNX Runtime also rounds the hidden state at each step, to a range that depends on how its threads share the batch.
Values dynamic_quantize_lstm(Builder& b, const Call& call) {
  const ScaledIntegers x = dynamically_quantized(b, call.input(0));
  OptionalValues inputs{standard(b, "DequantizeLinear", {x.codes, x.scale, x.zero_point}),
                        recurrent_weights(b, call, 1, 8), recurrent_weights(b, call, 2, 10)};
  for (std::size_t index = 3; index < 8; ++index) inputs.push_back(call.optional_input(index));
  const Node node{
      .op = "LSTM", .version = Rules::last_opset, .outputs = call.node().outputs, .attributes = call.node().attributes};
  return standard_outputs(b, node, std::move(inputs));
}

}  // namespace

Value scaled_integer_matmul(Builder& b, const ScaledIntegers& left, const ScaledIntegers& right) {
  return b.cast(scaled_accumulators(b, integer_accumulators(b, left, right), combined_scale(b, left, right)),
                right.scale.type);
}

void add_microsoft_integer_rules(Rules& rules) {
  rules.add("DynamicQuantizeLSTM", dynamic_quantize_lstm)
      .checks(Contract{.attributes = {"activation_alpha", "activation_beta", "activations", "clip", "direction",
                                      "hidden_size", "input_forget"},
                       .inputs = {"X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P", "W_scale",
                                  "W_zero_point", "R_scale", "R_zero_point"},
                       .outputs = {"Y", "Y_h", "Y_c"}});
  rules.add("DynamicQuantizeMatMul", dynamic_quantize_matmul)
      .checks(Contract{.inputs = {"A", "B", "b_scale", "b_zero_point", "bias"}});
  rules.add("MatMulIntegerToFloat", matmul_integer_to_float)
      .checks(Contract{.inputs = {"A", "B", "a_scale", "b_scale", "a_zero_point", "b_zero_point", "bias"}});
  rules.add("QGemm", quantized_gemm)
      .checks(Contract{
          .attributes = {"alpha", "transA", "transB"},
          .inputs = {"A", "a_scale", "a_zero_point", "B", "b_scale", "b_zero_point", "C", "y_scale", "y_zero_point"}});
}

}  // namespace hekla

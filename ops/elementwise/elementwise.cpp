#include "ops/elementwise/elementwise.hpp"

#include <algorithm>

#include "backend/execution/expression_reference.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/execution/split_axes.hpp"
#include "ops/builder.hpp"

namespace hekla {
namespace {

bool is_comparison(Function function) {
  return function == Function::equal || function == Function::less || function == Function::less_equal ||
         function == Function::is_nan;
}

void check_type(Function function, DataType type) {
  const bool floats_only = (function >= Function::floor && function <= Function::is_nan);
  const bool integers_only = function >= Function::bit_and;
  if (is_float(type) ? integers_only : floats_only) fail("{} is not defined on {}", name_of(function), name_of(type));
}

/// Whether it is square matrices read by columns. Unlike images with channels last, those gain nothing from passing
/// their layout on, and a sum of them and attention's scores could not be fused.
bool is_transposed_square(const Value& x) {
  return x.rank() > 2 && always_equal(x.size(-1), x.size(-2)) && always_equal(x.strides.end()[-2], 1);
}

/// The type of the values among the operands, which must agree.
DataType common_type(std::span<const Operand> operands) {
  std::optional<DataType> common;
  for (const Operand& operand : operands) {
    const auto* const x = std::get_if<Value>(&operand);
    if (x == nullptr) continue;
    if (common && *common != x->type) fail("the types {} and {} differ", name_of(*common), name_of(x->type));
    common = x->type;
  }
  return common.value_or(DataType::float32);
}

}  // namespace

const Value* cast_source(const Operation* operation) {
  if (operation == nullptr || operation->as<Elementwise>() == nullptr) return nullptr;
  const auto& [terms, operands] = operation->epilogue;
  return terms.size() == 2 && operands.size() == 1 && terms[1].function == Function::cast ? operands.data() : nullptr;
}

std::int64_t streaming_lanes(const Encoder& encoder, const Operation& operation, Size extent) {
  const Value& y = operation.outputs[0];
  const auto word_lanes = static_cast<std::int64_t>(128 / bits_of(encoder.tensor(y).storage));
  return lanes_for(extent, std::clamp<std::int64_t>(word_lanes, 4, 8));
}

std::vector<Tensor> Elementwise::evaluate(const Operation& operation, std::span<const Tensor> inputs) const {
  return {evaluate_expression(operation.epilogue, inputs, operation.outputs[0].shape)};
}

std::vector<SplitAxis> Elementwise::split_axes(const Operation& operation) const {
  return split_axes_between_elements(operation);
}

void Elementwise::encode(Encoder& encoder, const Operation& operation) const {
  const Size count = operation.outputs[0].count();
  // Few elements gain nothing from lanes, and without them all their lengths share one pipeline.
  const std::int64_t lanes = count.upper_bound() <= 512 ? 1 : streaming_lanes(encoder, operation, count);
  Kernel kernel = encoder.kernel("elementwise.comp");
  kernel.result(operation, {count}, lanes);
  encoder.dispatch_items(std::move(kernel), count / lanes);
}

Value Builder::apply(Function function, std::initializer_list<Operand> operands) {
  const DataType type = common_type(operands);
  check_type(function, type);
  return elementwise(function, operands, type, is_comparison(function) ? DataType::boolean : type);
}

Value Builder::cast(const Value& x, DataType type) {
  Value y = cast_as_asked(x, type);
  if (x.type == DataType::float64 && is_float(type) && type != x.type) program_.slot(y.tensor).narrowed = true;
  return y;
}

Value Builder::cast_as_asked(const Value& x, DataType type) {
  if (x.type == type) return x;
  // ONNX rounds a float to the nearest integer of four bits, where it truncates it to any other.
  const Value source = is_float(x.type) && bits_of(type) == 4 ? round(x) : x;
  return elementwise(Function::cast, std::array<Operand, 1>{source}, x.type, type);
}

Value Builder::quantize(const Value& steps, const Value& zero_point) {
  return elementwise(Function::quantize, std::array<Operand, 2>{steps, zero_point}, steps.type, zero_point.type);
}

Value Builder::select(const Value& condition, const Operand& a, const Operand& b) {
  if (condition.type != DataType::boolean) fail("a condition must be bool, not {}", name_of(condition.type));
  const std::array<Operand, 3> operands{condition, a, b};
  const DataType type = common_type(std::span(operands).subspan(1));
  return elementwise(Function::select, operands, type, type);
}

Term Builder::literal(const Operand& operand, DataType type) {
  const auto* const x = std::get_if<Value>(&operand);
  Term term{.function = Function::literal, .type = x == nullptr ? type : x->type};
  if (x != nullptr && is_one_size(*x)) {
    term.integer = program_.slot(x->tensor).sizes[x->offset];
  } else if (is_float(term.type)) {
    term.real = x == nullptr ? std::get<double>(operand) : real(unbroadcast(*x));
  } else {
    term.integer = x == nullptr ? truncated(std::get<double>(operand)) : integer(unbroadcast(*x));
  }
  return term;
}

Value Builder::elementwise(Function function, std::span<const Operand> operands, DataType number_type, DataType type) {
  // Axes along which every operand repeats are computed once. The result is laid out like the largest operand, or
  // like the newest of those that is not transposed, so that a convolution's layout carries through to the next.
  Sizes shape;
  Sizes distinct;
  std::vector<Value> compact(operands.size());
  const Value* leader = nullptr;
  const auto weight = [](const Value& x) {
    return std::tuple(x.count().upper_bound(), !is_transposed_square(x), x.tensor);
  };
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const auto* const x = std::get_if<Value>(&operands[index]);
    if (x == nullptr) continue;
    const Value& own = compact[index] = unbroadcast(*x);
    if (!always_equal(shape, x->shape)) shape = broadcast_shape(shape, x->shape);
    if (!always_equal(distinct, own.shape)) distinct = broadcast_shape(distinct, own.shape);
    if (leader == nullptr || weight(own) > weight(*leader)) leader = &own;
  }
  const Value layout = leader == nullptr ? Value{} : broadcast(*leader, distinct);
  const Shape order = memory_order(layout);
  const bool in_order = std::ranges::is_sorted(order);

  Expression expression;
  expression.terms.reserve(operands.size() + 1);
  expression.operands.reserve(operands.size());
  Term last{
      .function = function,
      .type = type,
  };
  last.arguments.resize(operands.size());
  for (std::size_t index = 0; index < operands.size(); ++index) {
    if (std::holds_alternative<double>(operands[index]) || is_known_number(compact[index]) ||
        is_one_size(compact[index])) {
      last.arguments[index] = expression.add(literal(operands[index], number_type));
      continue;
    }
    const Value spread = broadcast(compact[index], distinct);
    last.arguments[index] = in_order ? expression.read(spread) : expression.read(permute(spread, order));
  }
  expression.add(std::move(last));
  const Value y = program_.add_tensor(type, in_order ? distinct : permute(layout, order).shape);
  program_.add(
      {.primitive = std::make_shared<Elementwise>(), .outputs = Values(1, y), .epilogue = std::move(expression)});
  return in_order ? broadcast(y, shape) : broadcast(unpermute(y, order), shape);
}

}  // namespace hekla

#include "ops/rules.hpp"

#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

std::string lacking_type_name(std::int64_t number) {
  static const std::map<std::int64_t, std::string> names{
      {8, "STRING"}, {14, "COMPLEX64"}, {15, "COMPLEX128"}, {25, "UINT2"}, {26, "INT2"}};
  return names.contains(number) ? names.at(number) : formatted("numbered {}", number);
}

}  // namespace

Registry::Operator& Rules::add(std::string name, std::function<Values(Builder&, const Call&)> rule,
                               std::int64_t since) {
  const auto with_builder = [rule = std::move(rule)](Lowering& lowering, const Call& call) {
    Builder b(lowering);
    Values outputs = rule(b, call);
    for (Value& y : outputs) y = b.as_sizes(y);
    return outputs;
  };
  return registry_.add(domain_, std::move(name),
                       {.first_version = since, .last_version = last_version_, .rule = with_builder});
}

Registry::Operator& Rules::add(std::string name, std::function<Value(Builder&, const Call&)> rule, std::int64_t since) {
  const auto listed = [rule = std::move(rule)](Builder& b, const Call& call) {
    Values outputs;
    outputs.push_back(rule(b, call));
    return outputs;
  };
  Registry::Operator& entry = add(std::move(name), listed, since);
  entry.checks([](const Call& call) { limit_outputs(call, 1); });
  return entry;
}

Check element_type(std::string attribute) {
  return [attribute = std::move(attribute)](const Call& call) {
    // Some operators write 0 for their default.
    const std::int64_t number = call.integer(attribute, 0);
    if (number != 0 && !data_type_of(number)) fail("Hekla lacks the element type {}", lacking_type_name(number));
  };
}

void limit_outputs(const Call& call, std::size_t count) {
  for (std::size_t index = count; index < call.node().outputs.size(); ++index) {
    if (call.wants_output(index)) fail("output {} is not supported", index);
  }
}

Value second_operand(const Call& call) {
  Value y = call.input(1);
  if (call.version() >= 7 || !call.flag("broadcast") || !call.find<std::int64_t>("axis") || y.rank() == 0) return y;
  const Value& x = call.input(0);
  const std::int64_t axis = x.axis(call.require<std::int64_t>("axis"));
  if (axis + y.rank() > x.rank())
    fail("{} does not fit into {} from axis {}", to_string(y.shape), to_string(x.shape), axis);
  while (axis + y.rank() < x.rank()) y = unsqueeze(y, y.rank());
  return y;
}

void require_test_mode(const Call& call) {
  if (call.version() < 7 && !call.flag("is_test"))
    fail("before opset 7, {} is supported only with is_test=1", call.node().op);
}

std::optional<Sizes> sizes_from(Builder& b, const Call& call, std::size_t index, std::string_view name) {
  if (const std::optional<Value> given = call.optional_input(index)) return b.sizes(*given);
  return call.find<Shape>(name);
}

std::optional<Shape> integers_from(Builder& b, const Call& call, std::size_t index, std::string_view name) {
  if (const std::optional<Value> given = call.optional_input(index)) return b.integers(*given);
  return call.find<Shape>(name);
}

}  // namespace hekla

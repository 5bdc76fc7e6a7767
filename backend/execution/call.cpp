#include "backend/execution/call.hpp"

#include <algorithm>

namespace hekla {

const Value& Call::any_input(std::size_t index) const {
  if (index < inputs_.size()) {
    if (const std::optional<Value>& given = inputs_[index]) return *given;
  }
  fail("input {} is missing", index);
}

const Values& Call::sequence(std::size_t index) const {
  if (!any_input(index).items) fail("input {} must be a sequence, not a tensor", index);
  return *any_input(index).items;
}

const Value& Call::input(std::size_t index) const {
  if (any_input(index).items) fail("input {} must be a tensor, not a sequence", index);
  return any_input(index);
}

std::optional<Value> Call::optional_input(std::size_t index) const {
  return index < inputs_.size() && inputs_[index] ? std::optional(input(index)) : std::nullopt;
}

Values Call::inputs(std::size_t first) const {
  Values values;
  for (std::size_t index = first; index < inputs_.size(); ++index) values.push_back(input(index));
  return values;
}

bool Call::wants_output(std::size_t index) const {
  return index < node_.outputs.size() && !node_.outputs[index].empty();
}

std::int64_t Call::integer(std::string_view name, std::int64_t otherwise) const {
  return find<std::int64_t>(name).value_or(otherwise);
}

bool Call::flag(std::string_view name, bool otherwise) const { return integer(name, otherwise ? 1 : 0) != 0; }

double Call::real(std::string_view name, double otherwise) const {
  const std::optional<float> value = find<float>(name);
  return value ? *value : otherwise;
}

Shape Call::integers(std::string_view name, Shape otherwise) const {
  return find<Shape>(name).value_or(std::move(otherwise));
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const std::string text = find<std::string>(name).value_or(std::string(*choices.begin()));
  const auto* const chosen = std::ranges::find(choices, text);
  if (chosen == choices.end()) fail(R"(the attribute "{}" cannot be "{}")", name, text);
  return *chosen;
}

DataType Call::type(std::string_view name, std::optional<DataType> otherwise) const {
  if (otherwise && !node_.attributes.contains(name)) return *otherwise;
  const auto number = require<std::int64_t>(name);
  if (const std::optional<DataType> known = data_type_of(number)) return *known;
  fail("ONNX's element type {} is not supported", number);
}

std::map<std::string, Value> Call::captured_by(const Graph& graph) const {
  std::map<std::string, Value> values;
  for (const std::string_view name : outer_names(graph)) values.emplace(name, finder_(name));
  return values;
}

Values Call::inline_graph(std::string_view name, std::span<const Value> inputs) const {
  return inliner_(*require<std::shared_ptr<const Graph>>(name), inputs);
}

}  // namespace hekla

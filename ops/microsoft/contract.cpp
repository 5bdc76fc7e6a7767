#include "ops/microsoft/contract.hpp"

#include <algorithm>

#include "backend/graph/graph_limits.hpp"

namespace hekla {
namespace {

template <class T>
bool are_same(const Attribute& a, const Attribute& b) {
  return std::holds_alternative<T>(a) && std::holds_alternative<T>(b) && std::get<T>(a) == std::get<T>(b);
}

void check_positions(const Node& node, std::span<const std::string> given, std::span<const std::string_view> known,
                     std::string_view role) {
  for (std::size_t index = 0; index < given.size(); ++index) {
    if (!given[index].empty() && (index >= known.size() || known[index].empty()))
      fail("{} {} of {} is not supported", role, index, node.op);
  }
}

}  // namespace

void Contract::operator()(const Call& call) const {
  const Node& node = call.node();
  for (const auto& [name, value] : node.attributes) {
    if (std::ranges::count(attributes, name) > 0) continue;
    const auto only = fixed.find(name);
    if (only == fixed.end()) fail("the attribute \"{}\" of {} is not supported", name, node.op);
    if (!are_same<std::int64_t>(value, only->second) && !are_same<float>(value, only->second) &&
        !are_same<std::string>(value, only->second)) {
      fail("the attribute \"{}\" of {} is supported only with its default value", name, node.op);
    }
  }
  check_positions(node, node.inputs, inputs, "input");
  check_positions(node, node.outputs, outputs, "output");
}

std::int64_t positive_attribute(const Call& call, std::string_view name) {
  const auto count = call.require<std::int64_t>(name);
  if (count < 1 || count > max_elements) fail("the attribute \"{}\" cannot be {}", name, count);
  return count;
}

}  // namespace hekla

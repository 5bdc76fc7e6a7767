#include "ops/rules.hpp"

namespace hekla {

void Rules::add(std::string name, std::function<Values(Builder&, const Call&)> rule, std::int64_t since) {
  const auto with_builder = [rule = std::move(rule)](Program& program, const Call& call) {
    Builder b(program);
    return rule(b, call);
  };
  registry_.add("", std::move(name), {.first_version = since, .last_version = last_opset, .rule = with_builder});
}

void Rules::add(std::string name, std::function<Value(Builder&, const Call&)> rule, std::int64_t since) {
  add(std::move(name), [rule = std::move(rule)](Builder& b, const Call& call) { return Values{rule(b, call)}; }, since);
}

std::optional<Shape> integers_from(Builder& b, const Call& call, std::size_t index, std::string_view name) {
  if (const std::optional<Value> given = call.optional_input(index)) return b.integers(*given);
  return call.find<Shape>(name);
}

}  // namespace hekla

#include "ops/builtin.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

Value sequence_of(Values items) { return {.items = std::make_shared<const Values>(std::move(items))}; }

/// The position in input `index`, counted from the front, which may be at most `last`. That is also the default.
std::int64_t position_in(Builder& b, const Call& call, std::size_t index, std::int64_t last) {
  const std::int64_t length = std::ssize(call.sequence(0));
  const std::optional<Value> given = call.optional_input(index);
  const std::int64_t position = given ? b.integer(*given) : last;
  if (position < -length || position > last || last < 0) fail("a sequence of {} has no position {}", length, position);
  return position < 0 ? position + length : position;
}

Value at(Builder& b, const Call& call) {
  return call.sequence(0)[position_in(b, call, 1, std::ssize(call.sequence(0)) - 1)];
}

Value insert(Builder& b, const Call& call) {
  Values items = call.sequence(0);
  items.insert(items.begin() + position_in(b, call, 2, std::ssize(items)), call.input(1));
  return sequence_of(std::move(items));
}

Value erase(Builder& b, const Call& call) {
  Values items = call.sequence(0);
  items.erase(items.begin() + position_in(b, call, 1, std::ssize(items) - 1));
  return sequence_of(std::move(items));
}

Value length(Builder& b, const Call& call) {
  return b.filled({}, static_cast<double>(call.sequence(0).size()), DataType::int64);
}

Value concat(Builder& b, const Call& call) {
  const auto axis = call.require<std::int64_t>("axis");
  return call.flag("new_axis") ? b.stack(call.sequence(0), axis) : b.concat(call.sequence(0), axis);
}

void check_parts(std::int64_t count) {
  constexpr std::int64_t most = 100'000;
  if (count > most) fail("the sequence would have {} parts, and the limit is {}", count, most);
}

Value split(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const std::int64_t axis = x.axis(call.integer("axis", 0));
  const std::optional<Value> given = call.optional_input(1);
  Shape sizes;
  if (given && given->rank() > 0) {
    check_parts(given->count());
    sizes = b.integers(*given);
  } else {
    const std::int64_t size = given ? b.integer(*given) : 1;
    if (size < 1) fail("the parts cannot have size {}", size);
    check_parts(x.shape[axis] / size + (x.shape[axis] % size == 0 ? 0 : 1));
    for (std::int64_t left = x.shape[axis]; left > 0; left -= size) sizes.push_back(std::min(left, size));
  }
  Values items = split_along(x, axis, sizes);
  if (!given && !call.flag("keepdims", true)) {
    for (Value& item : items) item = pick(item, axis, 0);
  }
  return sequence_of(std::move(items));
}

Values map(Builder& b, const Call& call) {
  const std::size_t length = call.sequence(0).size();
  std::vector<Values> results(call.require<std::shared_ptr<const Graph>>("body")->outputs.size());
  // If the body cuts a segment, the results so far are carried on.
  const auto around = b.lowering().still_needed;
  b.lowering().still_needed = [&] {
    Values needed = around();
    for (const Values& items : results) needed.insert(needed.end(), items.begin(), items.end());
    return needed;
  };
  for (std::size_t position = 0; position < length; ++position) {
    Values inputs;
    for (std::size_t index = 0; index < call.node().inputs.size(); ++index) {
      const Value& x = call.any_input(index);
      if (x.items && x.items->size() != length) fail("the sequences have {} and {} items", length, x.items->size());
      inputs.push_back(x.items ? (*x.items)[position] : x);
    }
    const Values outputs = call.inline_graph("body", inputs);
    for (std::size_t index = 0; index < outputs.size(); ++index) results[index].push_back(outputs[index]);
  }
  b.lowering().still_needed = around;
  Values sequences;
  for (Values& items : results) sequences.push_back(sequence_of(std::move(items)));
  return sequences;
}

/// An optional is its element itself. Without one, it is this: an empty sequence, marked by a shape.
Value nothing() { return {.shape = {0}, .items = std::make_shared<const Values>()}; }

bool has_element(const Call& call) {
  if (call.node().inputs.empty() || call.node().inputs[0].empty()) return false;
  const Value& x = call.any_input(0);
  return !x.items || x.shape.empty();
}

Value element(Builder& /*b*/, const Call& call) {
  if (!has_element(call)) fail("the optional is empty");
  return call.any_input(0);
}

}  // namespace

void add_sequence_rules(Rules& rules) {
  rules.add("ConcatFromSequence", concat);
  rules.add(
      "Optional", [](Builder& /*b*/, const Call& call) { return has_element(call) ? call.any_input(0) : nothing(); },
      15);
  rules.add("OptionalGetElement", element, 15);
  rules.add(
      "OptionalHasElement",
      [](Builder& b, const Call& call) { return b.filled({}, has_element(call) ? 1 : 0, DataType::boolean); }, 15);
  rules.add("SequenceAt", at);
  rules.add("SequenceConstruct", [](Builder& /*b*/, const Call& call) { return sequence_of(call.inputs()); });
  rules.add("SequenceEmpty", [](Builder& /*b*/, const Call& /*call*/) { return sequence_of({}); });
  rules.add("SequenceErase", erase);
  rules.add("SequenceInsert", insert);
  rules.add("SequenceLength", length);
  rules.add("SequenceMap", map, 17);
  rules.add("SplitToSequence", split);
}

}  // namespace hekla

#include "ops/growth/tracker.hpp"

#include <algorithm>
#include <ranges>

#include "backend/execution/host_tensor.hpp"
#include "ops/gather/gather.hpp"

namespace hekla::growth {
namespace {

constexpr std::int64_t most_drifting = std::int64_t{1} << 30;
// Far beyond any size, and far from overflow. Exporters end slices at the greatest int64.
constexpr std::int64_t most_fixed = std::int64_t{1} << 56;

}  // namespace

bool Tracked::grows() const {
  return std::ranges::any_of(slopes, [](std::int64_t slope) { return slope != 0; });
}

Lines Tracked::shape() const {
  Lines sizes;
  for (std::int64_t axis = 0; axis < value.rank(); ++axis) sizes.push_back(size(axis));
  return sizes;
}

Tracked fixed(const Value& x) { return {.value = x, .slopes = Slopes(x.shape.size())}; }

Slopes slopes_of(const Lines& lines) {
  const auto slopes = std::views::transform(lines, &Line::slope);
  return {slopes.begin(), slopes.end()};
}

Shape values_of(const Lines& lines) {
  const auto values = std::views::transform(lines, &Line::value);
  return {values.begin(), values.end()};
}

Lines broadcast_lines(const Lines& a, const Lines& b) {
  Lines result = a.size() >= b.size() ? a : b;
  const Lines& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t back = 1; back <= shorter.size(); ++back) {
    Line& size = result[result.size() - back];
    const Line& other = shorter[shorter.size() - back];
    if (size != other && size != one && other != one) fail("the shapes do not broadcast at every length");
    if (size == one) size = other;
  }
  return result;
}

bool Tracker::is_not_negative(const Line& line) {
  Lengths& lengths = growth_.lengths;
  const std::int64_t greatest = lengths.most;
  const auto at = [&](std::int64_t length) { return line.value - line.slope * (greatest - length) >= 0; };
  const bool answer = at(lengths.now);
  while (at(lengths.least) != answer) ++lengths.least;
  while (at(lengths.most) != answer) --lengths.most;
  if (lengths.most != greatest) fail("the graph does something else past a length of {}", lengths.most);
  return answer;
}

void Tracker::require_not_negative(const Line& line) {
  if (!is_not_negative(line)) fail("a size is too small");
}

Lines Tracker::lines(const Tracked& x) {
  if (x.grows() || is_float(x.value.type)) fail("a shape cannot be followed");
  const Shape values = b.integers(x.value);
  const Shape slopes = x.drift ? b.integers(*x.drift) : Shape(values.size());
  Lines elements;
  for (std::size_t index = 0; index < values.size(); ++index) {
    elements.push_back({std::clamp(values[index], -most_fixed, most_fixed), slopes[index]});
  }
  return elements;
}

Tracked Tracker::constant(const Lines& elements, const Shape& shape) {
  return drifting(b.reshape(b.constant(values_of(elements)), shape), b.reshape(b.constant(slopes_of(elements)), shape));
}

Tracked Tracker::drifting(const Value& x, const Value& drift) {
  Tracked result = fixed(x);
  result.drift = broadcast(drift, x.shape);
  const std::int64_t steepest = most_drifting / (growth_.lengths.most + 1);
  bool drifts = false;
  for (const auto [value, slope] : lines(result)) {
    drifts = drifts || slope != 0;
    if (slope != 0 && (std::abs(value) >= most_drifting || slope < -steepest || slope > steepest)) {
      fail("a number that depends on the length is too large");
    }
  }
  if (!drifts) result.drift.reset();
  return result;
}

Value Tracker::current(const Line& line, DataType type) {
  if (line.slope == 0) return b.filled({}, static_cast<double>(line.value), type);
  return b.cast(b.sub(static_cast<double>(line.value), b.mul(missing_, static_cast<double>(line.slope))), type);
}

Tracked Tracker::current(const Tracked& x) {
  return x.drift ? fixed(b.sub(x.value, b.mul(*x.drift, b.cast(missing_, x.value.type)))) : x;
}

Value Tracker::live(const Line& size) {
  const auto [known, fresh] = live_.try_emplace({size.value, size.slope});
  if (fresh) known->second = b.less(b.iota(size.value, DataType::int32), current(size, DataType::int32));
  return known->second;
}

Value Tracker::filled_where_dead(const Tracked& x, std::int64_t axis, const Operand& filler) {
  if (x.size(axis).slope == 0) return x.value;
  return b.select(along_axis(live(x.size(axis)), x.value, axis), x.value, filler);
}

Tracked Tracker::concat(const Tracked& first, const Tracked& second, std::int64_t axis) {
  axis = first.value.axis(axis);
  Lines shape = first.shape();
  const Line size = shape[axis] + second.size(axis);
  shape[axis] = second.size(axis);
  if (shape != second.shape() || first.value.type != second.value.type) fail("the parts do not fit at every length");
  shape[axis] = size;

  for (std::size_t index = 0; index < appended_.size(); ++index) {
    const Cache& cache = growth_.caches[index];
    if (first.value != b.program().inputs[cache.input] || first.slopes != growth_.inputs[cache.input]) continue;
    if (axis != cache.axis || second.grows() || second.value.count() == 0 || appended_[index]) break;
    const Value rows = append(b, move_axis(second.value, axis, 0), first.value.shape[axis], missing_);
    return appended_[index].emplace(Tracked{.value = move_axis(rows, 0, axis), .slopes = first.slopes, .clean = true});
  }

  Value whole = b.concat(Values{first.value, second.value}, axis);
  if (const std::int64_t slope = first.slopes[axis]; slope != 0) {
    // The second part moves up to the end of the first one's live front.
    const Value places = b.iota(size.value, DataType::int32);
    const Value moved = b.add(places, b.mul(missing_, static_cast<double>(slope)));
    const Value sources = b.select(b.less(places, current(first.size(axis), DataType::int32)), places, moved);
    whole = gather(b, whole, b.min(sources, static_cast<double>(size.value - 1)), axis);
  }
  return {.value = whole, .slopes = slopes_of(shape)};
}

const Tracked& Step::input(std::size_t index) const {
  if (!has(index) || inputs[index]->value.items) fail("input {} must be a tensor", index);
  return *inputs[index];
}

std::optional<Shape> Step::integers(std::size_t index, std::string_view attribute) const {
  if (!has(index)) return call.find<Shape>(attribute);
  if (input(index).drift) fail("input {} depends on the length", index);
  return values_of(tracker.lines(input(index)));
}

Values Step::lower(const std::map<std::size_t, Value>& given) const {
  std::vector<std::optional<Value>> values(inputs.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (given.contains(index)) {
      values[index] = given.at(index);
    } else if (inputs[index]) {
      if (inputs[index]->grows()) fail("input {} cannot have a growing axis", index);
      values[index] = tracker.current(*inputs[index]).value;
    }
  }
  return rule(Call(call.node(), std::move(values), {}));
}

}  // namespace hekla::growth

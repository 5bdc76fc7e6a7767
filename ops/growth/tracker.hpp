#pragma once

#include <map>

#include "ops/builder.hpp"
#include "ops/growth/growth.hpp"

namespace hekla::growth {

/// An integer that is linear in the length.
struct Line {
  std::int64_t value = 0;  ///< At the greatest length.
  std::int64_t slope = 0;

  bool operator==(const Line&) const = default;
  Line operator+(const Line& other) const { return {value + other.value, slope + other.slope}; }
  Line operator-(const Line& other) const { return {value - other.value, slope - other.slope}; }
};

using Lines = std::vector<Line>;
constexpr Line one{.value = 1};

/// A value at the greatest length, and what becomes of it at the others.
struct Tracked {
  Value value;
  Slopes slopes;
  /// For a constant of integers without growing axes: the slope of each element.
  std::optional<Value> drift;
  /// It has one growing axis, and its dead elements are zeros.
  bool clean = false;

  [[nodiscard]] bool grows() const;
  [[nodiscard]] Line size(std::int64_t axis) const { return {value.size(axis), slopes[value.axis(axis)]}; }
  [[nodiscard]] Lines shape() const;
};

/// A value that is the same at every length.
Tracked fixed(const Value& x);
Slopes slopes_of(const Lines& lines);
Shape values_of(const Lines& lines);
/// The shape that both broadcast to at every length. Throws if there is none.
Lines broadcast_lines(const Lines& a, const Lines& b);

/// Reasons about the length while lowering, and brings it to the device.
class Tracker {
 public:
  Tracker(Program& program, Growth& growth)
      : b(program), growth_(growth), missing_(program.inputs.back()), appended_(growth.caches.size()) {}

  /// Whether `line` is at least zero. The lengths are narrowed to those where the answer is the same.
  bool is_not_negative(const Line& line);
  /// Throws unless that holds.
  void require_not_negative(const Line& line);
  /// The elements of a value that decides a shape.
  Lines lines(const Tracked& x);
  /// A constant with these elements.
  Tracked constant(const Lines& elements, const Shape& shape);
  /// `x` with a drift, unless that is all zeros. Throws if an element could leave the range of int32.
  Tracked drifting(const Value& x, const Value& drift);

  /// A number at the current length, worked out on the device.
  Value current(const Line& line, DataType type);
  /// Likewise for the elements of `x`: the result has no drift.
  Tracked current(const Tracked& x);
  /// Whether each position of an axis is live.
  Value live(const Line& size);
  /// `x` with `filler` in the dead part of an axis.
  Value filled_where_dead(const Tracked& x, std::int64_t axis, const Operand& filler);
  /// `x` with zeros there.
  Value cleaned(const Tracked& x, std::int64_t axis) { return x.clean ? x.value : filled_where_dead(x, axis, 0.0); }

  /// Appends in place if `first` is a cache, and otherwise copies.
  Tracked concat(const Tracked& first, const Tracked& second, std::int64_t axis);
  /// What has been made of each cache in place.
  [[nodiscard]] const std::vector<std::optional<Tracked>>& appended() const { return appended_; }

  Builder b;

 private:
  Growth& growth_;
  Value missing_;
  std::map<std::pair<std::int64_t, std::int64_t>, Value> live_;
  std::vector<std::optional<Tracked>> appended_;
};

/// A node of which some input depends on the length.
struct Step {
  Tracker& tracker;
  Builder& b;
  const Call& call;
  std::vector<std::optional<Tracked>> inputs;
  /// The operator's own rule.
  std::function<Values(const Call&)> rule;

  [[nodiscard]] const Tracked& input(std::size_t index) const;
  [[nodiscard]] bool has(std::size_t index) const { return index < inputs.size() && inputs[index]; }
  /// An input with its elements at the current length.
  [[nodiscard]] Tracked data(std::size_t index) const { return tracker.current(input(index)); }
  /// A list that must not depend on the length, from an input or else from an attribute.
  [[nodiscard]] std::optional<Shape> integers(std::size_t index, std::string_view attribute) const;

  /// Applies the operator's own rule with the given values in place of those inputs. No other input may grow.
  [[nodiscard]] Values lower(const std::map<std::size_t, Value>& given) const;
};

using Results = std::vector<Tracked>;
using Handlers = std::map<std::string, std::function<Results(const Step&)>, std::less<>>;

/// The operators that may read a tensor with a growing axis, or take a shape that drifts.
void add_shape_handlers(Handlers& handlers);
void add_indexing_handlers(Handlers& handlers);
void add_compute_handlers(Handlers& handlers);

/// Arithmetic on shapes, where the result is a constant that is linear in the length.
std::optional<Results> follow_drift(const Step& step);

/// The rows of a new tensor of `length` rows and those of `rows`, of which only those of `rows` are written: they go
/// after the first `length - missing`.
Value append(Builder& b, const Value& rows, std::int64_t length, const Value& missing);

}  // namespace hekla::growth

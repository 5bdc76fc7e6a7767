#include <algorithm>
#include <map>
#include <ranges>

#include "ops/builtin.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

/// A label for each axis: a letter's code, or for the axes of an ellipsis their negative distance from its end.
using Labels = std::vector<std::int64_t>;

constexpr std::string_view ellipsis = "...";

Labels labels_of(std::string_view term, std::int64_t ellipsis_rank) {
  Labels labels;
  const std::size_t dots = term.find(ellipsis);
  for (std::size_t place = 0; place < term.size(); ++place) {
    const char letter = term[place];
    if (place == dots) {
      std::ranges::copy(axes_between(-ellipsis_rank, 0), std::back_inserter(labels));
      place += ellipsis.size() - 1;
    } else if ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) {
      labels.push_back(letter);
    } else {
      fail("the term \"{}\" may hold only letters and one ellipsis", term);
    }
  }
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  /// Every label once, those of the output first.
  Labels labels;
  std::int64_t output_rank = 0;
};

Equation parse(std::string text, const Values& operands) {
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  if (std::ranges::count(terms, ',') + 1 != std::ssize(operands)) {
    fail("the equation \"{}\" is not for {} inputs", text, operands.size());
  }
  Equation equation;
  std::map<std::int64_t, int> uses;
  for (const Value& x : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const Labels labels = labels_of(term, x.rank() - std::ssize(labels_of(term, 0)));
    if (std::ssize(labels) != x.rank()) fail("the term \"{}\" does not fit the shape {}", term, to_string(x.shape));
    for (const std::int64_t label : labels) ++uses[label];
    equation.inputs.push_back(labels);
  }
  if (arrow == std::string::npos) {
    for (const auto [label, count] : uses) {
      if (label < 0 || count == 1) equation.labels.push_back(label);
    }
  } else {
    equation.labels = labels_of(text.substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
  }
  equation.output_rank = std::ssize(equation.labels);
  for (const std::int64_t label : equation.labels) {
    if (uses.erase(label) == 0) fail("the output of \"{}\" repeats a letter, or has one that no input has", text);
  }
  std::ranges::copy(std::views::keys(uses), std::back_inserter(equation.labels));
  return equation;
}

/// A view with an axis for each of `all`, of size 1 where `x` has none. Axes that share a label give their diagonal.
Value aligned(const Value& x, const Labels& own, const Labels& all) {
  Value y = x;
  y.shape = Shape(all.size(), 1);
  y.strides = Shape(all.size(), 0);
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] != x.shape[std::ranges::find(own, own[axis]) - own.begin()]) {
      fail("a tensor of shape {} has no diagonal along axes of unequal size", to_string(x.shape));
    }
    const std::int64_t place = std::ranges::find(all, own[axis]) - all.begin();
    y.shape[place] = x.shape[axis];
    y.strides[place] += x.strides[axis];
  }
  return y;
}

/// Sums those of `axes` along which `other` only repeats.
Value sum_alone(Builder& b, const Value& x, Shape axes, const Shape& other) {
  axes.erase(
      std::ranges::remove_if(axes, [&](std::int64_t axis) { return x.shape[axis] == 1 || other[axis] != 1; }).begin(),
      axes.end());
  return axes.empty() ? x : reduce(b, Reduction::sum, x, axes);
}

/// The product of two aligned values, summed along `summed`. Both have the same size along each of those.
Value contract(Builder& b, const Value& left, const Value& right, const Shape& summed) {
  Shape shape = broadcast_shape(left.shape, right.shape);
  enum AxisRole : std::uint8_t { batch, row, column, inner };
  std::vector<AxisRole> roles;
  std::array<std::int64_t, 4> sizes{1, 1, 1, 1};
  for (std::int64_t axis = 0; axis < left.rank(); ++axis) {
    const AxisRole kept = left.shape[axis] == right.shape[axis] ? batch : right.shape[axis] == 1 ? row : column;
    roles.push_back(std::ranges::count(summed, axis) > 0 ? inner : kept);
    sizes.at(roles.back()) *= shape[axis];
    if (roles.back() == inner) shape[axis] = 1;
  }
  if (sizes[inner] == 1) return b.mul(left, right);
  Shape order = axes_between(0, left.rank());
  std::ranges::stable_sort(order, {}, [&](std::int64_t axis) { return roles[axis]; });
  // The axes of a batch stay apart, since merging them could take a copy.
  Shape batches;
  Shape ordered;
  for (const std::int64_t axis : order) {
    if (roles[axis] == batch) batches.push_back(shape[axis]);
    ordered.push_back(shape[axis]);
  }
  const auto matrices = [&](const Value& x, AxisRole outer) {
    Shape stack = batches;
    stack.insert(stack.end(), {sizes.at(outer), sizes[inner]});
    return b.reshape(permute(x, order), stack);
  };
  return unpermute(b.reshape(matmul(b, matrices(left, row), move_axis(matrices(right, column), -1, -2)), ordered),
                   order);
}

Value einsum(Builder& b, const Call& call) {
  Values operands = call.inputs();
  const Equation equation = parse(call.require<std::string>("equation"), operands);
  const Shape ones(equation.labels.size(), 1);
  Shape shape = ones;
  // For each axis, the last operand that varies along it. After that one it can be summed.
  std::vector<std::size_t> last_use(ones.size());
  for (std::size_t index = 0; index < operands.size(); ++index) {
    operands[index] = aligned(operands[index], equation.inputs[index], equation.labels);
    shape = broadcast_shape(shape, operands[index].shape);
    for (std::size_t axis = 0; axis < ones.size(); ++axis) {
      if (operands[index].shape[axis] != 1) last_use[axis] = index;
    }
  }
  const auto finished = [&](std::size_t index) {
    Shape axes = axes_between(equation.output_rank, std::ssize(ones));
    axes.erase(std::ranges::remove_if(axes, [&](std::int64_t axis) { return last_use[axis] != index; }).begin(),
               axes.end());
    return axes;
  };
  Value y = sum_alone(b, operands[0], finished(0), ones);
  for (std::size_t index = 1; index < operands.size(); ++index) {
    y = contract(b, y, sum_alone(b, operands[index], finished(index), y.shape), finished(index));
  }
  shape.resize(equation.output_rank);
  return b.reshape(y, shape);
}

}  // namespace

void add_einsum_rules(Rules& rules) { rules.add("Einsum", einsum, 12); }

}  // namespace hekla

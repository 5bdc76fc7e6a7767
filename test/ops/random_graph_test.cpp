#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <random>
#include <utility>

#include "test/harness.hpp"

namespace hekla::test {
namespace {

/// Grows a network of rank-4 values. Each step takes recent ones, so there are both branches and chains to fuse.
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : dice_(seed) {
    const Shape shape{1 + roll(2), channels(), 2 + roll(6), 2 + roll(6)};
    known_.push_back({network_.add(between(-1, 1, shape)), shape});
  }

  const Network& grown(int steps) {
    using Self = RandomGraph;
    constexpr std::array kinds{&Self::activate, &Self::combine, &Self::scale,  &Self::transpose, &Self::cut,
                               &Self::join,     &Self::reshape, &Self::reduce, &Self::multiply,  &Self::convolve,
                               &Self::convolve, &Self::pad,     &Self::pool,   &Self::normalize};
    for (int step = 0; step < steps; ++step) {
      const Known x = known_[known_.size() - 1 - roll(std::min<std::int64_t>(3, std::ssize(known_)))];
      known_.push_back((this->*kinds.at(roll(kinds.size())))(x));
    }
    return network_;
  }

 private:
  struct Known {
    std::string name;
    Shape shape;
  };

  std::int64_t roll(std::int64_t sides) { return static_cast<std::int64_t>(dice_() % sides); }
  std::int64_t channels() { return std::array{1, 3, 5, 8, 13, 16}.at(roll(6)); }
  std::string constant(const Shape& numbers) { return network_.add(list(numbers)); }
  std::string small(const Shape& shape, std::int64_t terms = 1) {
    const double bound = 1 / std::sqrt(static_cast<double>(terms));
    return network_.add(weight(between(-bound, bound, shape)));
  }

  /// The first value whose shape passes a test, which the caller's own always does.
  template <class Test>
  Known partner(Test test) {
    return *std::ranges::find_if(known_, test, &Known::shape);
  }

  Known activate(Known x) {
    return {network_.add(std::array{"Tanh", "Relu", "Sigmoid", "Neg"}.at(roll(4)), {x.name}), std::move(x.shape)};
  }

  Known combine(Known x) {
    const Known y = partner([&](const Shape& shape) {
      return std::ranges::equal(shape, x.shape, [](std::int64_t a, std::int64_t b) { return a == b || a == 1; });
    });
    return {network_.add(std::array{"Add", "Mul", "Max"}.at(roll(3)), {y.name, x.name}), x.shape};
  }

  Known scale(Known x) {
    Shape shape(x.shape.begin() + roll(4), x.shape.end());
    for (std::int64_t& size : shape) size = roll(2) == 0 ? 1 : size;
    return {network_.add(std::array{"Add", "Mul"}.at(roll(2)), {x.name, small(shape)}), x.shape};
  }

  Known transpose(Known x) {
    Shape order{0, 1, 2, 3};
    for (std::int64_t axis = 1; axis < 4; ++axis) {
      const std::int64_t other = roll(axis + 1);
      std::swap(order[axis], order[other]);
      std::swap(x.shape[axis], x.shape[other]);
    }
    return {network_.add("Transpose", {x.name}, {{"perm", order}}), x.shape};
  }

  Known cut(Known x) {
    const std::int64_t axis = roll(4);
    const std::int64_t first = roll(x.shape[axis]);
    const std::int64_t step = std::array{1, 2, -1}.at(roll(3));
    x.shape[axis] = step < 0 ? first + 1 : (x.shape[axis] - first + step - 1) / step;
    return {
        network_.add("Slice", {x.name, constant({first}), constant({step * 9999}), constant({axis}), constant({step})}),
        x.shape};
  }

  Known join(Known x) {
    const std::int64_t axis = roll(4);
    const Known y = partner([&](Shape shape) {
      shape[axis] = x.shape[axis];
      return shape == x.shape;
    });
    x.shape[axis] += y.shape[axis];
    return {network_.add("Concat", {x.name, y.name}, {{"axis", axis}}), x.shape};
  }

  Known reshape(Known x) {
    const std::int64_t axis = roll(3);
    std::swap(x.shape[axis], x.shape[axis + 1]);
    return {network_.add("Reshape", {x.name, constant(x.shape)}), x.shape};
  }

  Known reduce(Known x) {
    const std::string axes = constant({roll(4)});
    const std::string reduced = network_.add(std::array{"ReduceMean", "ReduceMax"}.at(roll(2)), {x.name, axes});
    return {network_.add("Add", {x.name, reduced}), std::move(x.shape)};
  }

  Known multiply(Known x) {
    const std::int64_t depth = std::exchange(x.shape[3], channels());
    return {network_.add("MatMul", {x.name, small({depth, x.shape[3]}, depth)}), x.shape};
  }

  Known convolve(Known x) {
    const std::int64_t groups = roll(3) == 0 ? x.shape[1] : 1;
    const std::int64_t depth = std::exchange(x.shape[1], groups > 1 ? groups : channels()) / groups;
    const std::int64_t margin = roll(2);
    const std::int64_t side = 2 * margin + 1;
    const std::string filters = small({x.shape[1], depth, side, side}, depth * side * side);
    return {
        network_.add("Conv", {x.name, filters, small({x.shape[1]})}, {{"group", groups}, {"pads", Shape(4, margin)}}),
        x.shape};
  }

  Known pad(Known x) {
    const std::int64_t axis = roll(4);
    const Shape margins{roll(3), roll(3)};
    x.shape[axis] += margins[0] + margins[1];
    return {network_.add("Pad", {x.name, constant(margins), "", constant({axis})}), x.shape};
  }

  Known pool(Known x) {
    const Attributes window{{"kernel_shape", Shape{3, 2}}, {"pads", Shape{1, 0, 1, 1}}};
    return {network_.add(std::array{"MaxPool", "AveragePool"}.at(roll(2)), {x.name}, window), std::move(x.shape)};
  }

  Known normalize(Known x) { return {network_.add("Softmax", {x.name}, {{"axis", roll(4)}}), std::move(x.shape)}; }

  std::mt19937 dice_;
  Network network_;
  std::vector<Known> known_;
};

}  // namespace

TEST_CASE("random graphs give the unfused reference's results", "[passes]") {
  const unsigned seed = GENERATE(range(0U, 16U));
  CAPTURE(seed);
  check(RandomGraph(seed).grown(10));
}

TEST_CASE("many more random graphs do too", "[.][long]") {
  const unsigned seed = GENERATE(range(16U, 64U));
  CAPTURE(seed);
  check(RandomGraph(seed).grown(14));
}

}  // namespace hekla::test

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <random>
#include <utility>

#include "test/bands.hpp"

namespace hekla::test {
namespace {

/// Grows a network of rank-4 values. Each step takes recent ones, so there are both branches and chains to fuse.
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed, std::int64_t least_rows = 2) : dice_(seed) {
    const Shape shape{1 + roll(2), channels(), least_rows + roll(6), 2 + roll(6)};
    known_.push_back({network_.add(between(-1, 1, shape)), shape});
  }

  const Network& grown(int steps) {
    return grown(steps, 3,
                 std::array{&Self::activate, &Self::combine, &Self::scale, &Self::transpose, &Self::cut, &Self::join,
                            &Self::reshape, &Self::reduce, &Self::multiply, &Self::convolve, &Self::convolve,
                            &Self::pad, &Self::pool, &Self::normalize});
  }

  /// One chain, mostly of local steps, with few channels at its ends: so its activations are what takes the memory.
  const Network& grown_for_bands(int steps) {
    known_.push_back(filter(known_.back(), 16));
    grown(steps, 1,
          std::array{&Self::activate, &Self::combine, &Self::scale, &Self::cut, &Self::join, &Self::convolve,
                     &Self::convolve, &Self::pad, &Self::pool, &Self::normalize, &Self::widen, &Self::widen,
                     &Self::stride, &Self::enlarge, &Self::mirror, &Self::multiply, &Self::reduce, &Self::transpose});
    filter(known_.back(), 1);
    return network_;
  }

 private:
  using Self = RandomGraph;

  struct Known {
    std::string name;
    Shape shape;
  };

  /// Each step takes one of the `recent` last values.
  const Network& grown(int steps, std::int64_t recent, const auto& kinds) {
    for (int step = 0; step < steps; ++step) {
      const Known x = known_[known_.size() - 1 - roll(std::min(recent, std::ssize(known_)))];
      known_.push_back((this->*kinds.at(roll(std::ssize(kinds))))(x));
    }
    return network_;
  }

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
    const std::int64_t k = std::exchange(x.shape[3], channels());
    return {network_.add("MatMul", {x.name, small({k, x.shape[3]}, k)}), x.shape};
  }

  Known convolve(Known x) {
    const std::int64_t groups = roll(3) == 0 ? x.shape[1] : 1;
    const std::int64_t input_channels = std::exchange(x.shape[1], groups > 1 ? groups : channels()) / groups;
    const std::int64_t margin = roll(2);
    const std::int64_t side = 2 * margin + 1;
    const std::string filters = small({x.shape[1], input_channels, side, side}, input_channels * side * side);
    return {
        network_.add("Conv", {x.name, filters, small({x.shape[1]})}, {{"group", groups}, {"pads", Shape(4, margin)}}),
        x.shape};
  }

  Known filter(Known x, std::int64_t filters, Attributes attributes = {}, const char* op = "Conv") {
    const std::int64_t input_channels = std::exchange(x.shape[1], filters);
    const Shape shape =
        op == std::string_view("Conv") ? Shape{filters, input_channels, 3, 3} : Shape{input_channels, filters, 3, 3};
    attributes.try_emplace("pads", Shape(4, 1));
    return {network_.add(op, {x.name, small(shape, 9 * input_channels)}, std::move(attributes)), x.shape};
  }

  Known widen(Known x) { return filter(std::move(x), 24, {{"dilations", Shape{2, 1}}, {"pads", Shape{3, 1, 1, 1}}}); }

  Known stride(Known x) {
    x.shape[2] = (x.shape[2] + 1) / 2;
    return filter(std::move(x), 16, {{"strides", Shape{2, 1}}});
  }

  Known enlarge(Known x) {
    const std::int64_t method = roll(3);
    x.shape[2] *= 2;
    if (method == 0) return filter(x, 8, {{"strides", Shape{2, 1}}, {"output_padding", Shape{1, 0}}}, "ConvTranspose");
    const std::string mode = method == 1 ? "nearest" : "linear";
    return {network_.add("Resize", {x.name, "", "", constant(x.shape)}, {{"mode", mode}}), x.shape};
  }

  Known mirror(Known x) {
    const std::int64_t margin = std::min<std::int64_t>(x.shape[2] - 1, 2);
    x.shape[2] += 2 * margin;
    const std::string margins = constant({margin, margin});
    return {network_.add("Pad", {x.name, margins, "", constant({2})}, {{"mode", std::string("reflect")}}), x.shape};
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

TEST_CASE("every way to run a random graph in bands makes the same numbers", "[bands]") {
  std::size_t banded = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    banded += check_all_bandings(RandomGraph(seed, 33).grown_for_bands(7)) > 0 ? 1 : 0;
  }
  CHECK(banded > 40);
}

TEST_CASE("random graphs run within the least memory that they ask for", "[bands]") {
  std::size_t banded = 0;
  for (unsigned seed = 100; seed < 106; ++seed) {
    CAPTURE(seed);
    banded += check_in_least_memory(RandomGraph(seed, 48).grown_for_bands(5)) > 0 ? 1 : 0;
  }
  CHECK(banded >= 3);
}

TEST_CASE("many more random graphs run in bands", "[.][long]") {
  const unsigned seed = GENERATE(range(106U, 200U));
  CAPTURE(seed);
  check_in_least_memory(RandomGraph(seed, 48).grown_for_bands(9));
  for (unsigned more = 0; more < 20; ++more) check_all_bandings(RandomGraph(1000 * seed + more, 33).grown_for_bands(9));
}

TEST_CASE("many more random graphs give the unfused reference's results", "[.][long]") {
  const unsigned seed = GENERATE(range(16U, 64U));
  CAPTURE(seed);
  check(RandomGraph(seed).grown(14));
}

}  // namespace hekla::test

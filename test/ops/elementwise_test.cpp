#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <limits>

#include "test/harness.hpp"

namespace hekla::test {
namespace {

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// Several operators on the same inputs, each with an output of its own.
Network side_by_side(std::initializer_list<const char*> ops, const std::vector<Input>& inputs) {
  Network network;
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const Input& input : inputs) names.push_back(network.add(input));
  for (const char* const op : ops) network.add(op, names);
  return network;
}

}  // namespace

TEST_CASE("elementwise functions agree with their reference", "[ops][quick]") {
  check(side_by_side({"Neg", "Abs", "Floor", "Ceil", "Round", "Exp", "Atan", "Tanh", "Erf", "Gelu", "Sigmoid"},
                     {random({3, 37})}));
  check(side_by_side({"Sin", "Cos"}, {between(-1000, 1000, {201})}));
  check(side_by_side({"Sqrt", "Log"}, {between(0.01, 50, {5, 8})}));
  check(
      side_by_side({"Add", "Sub", "Mul", "Min", "Max", "Less", "GreaterOrEqual"}, {random({2, 1, 7}), random({3, 1})}));
  check(side_by_side({"Div", "Pow"}, {between(0.5, 4, {4, 16}), between(0.5, 3, {16})}));
  check("Where", {}, {random({3, 1, 5}, DataType::boolean), random({4, 5}), random({})});
  check("Add", {}, {random({0, 3}), random({3})});
  check("Mul", {}, {random({2, 1, 2, 1, 2, 1, 2, 3}), random({2, 1, 2, 1, 2, 1, 1})});
}

TEST_CASE("Round takes a tie to the even neighbour", "[ops]") {
  expect("Round", {}, {values({7}, {0.5, 1.5, 2.5, -2.5, -3.5, 2.75, 1000.5})},
         values({7}, {0, 2, 2, -2, -4, 3, 1000}));
}

TEST_CASE("integer arithmetic is exact in every width", "[ops]") {
  for (const DataType type : {DataType::int8, DataType::uint16, DataType::int32, DataType::int64}) {
    check(side_by_side({"Mul", "Div", "Mod", "BitwiseXor"}, {random({3, 7}, type), random({7}, type)}));
  }
  check("BitShift", {{"direction", "LEFT"}}, {random({9}, DataType::uint8), between(0, 10, {9}, DataType::uint8)});
  check("Sub", {}, {random({16}, DataType::uint64), random({16}, DataType::uint64)});
  const auto longs = [](const Shape& elements) { return Input{list(elements).tensor}; };
  expect("Add", {}, {longs({(1LL << 60) + 1, -5}), list({(1LL << 40) + 1})},
         longs({(1LL << 60) + (1LL << 40) + 2, (1LL << 40) - 4}));
  expect("Mod", {}, {longs({-7, 7, -6}), longs({3, -3, 3})}, longs({2, -2, 0}));
  expect("Div", {}, {longs({-7, 7}), longs({2, -2})}, longs({-3, -3}));
  expect("Pow", {}, {longs({3, -2, 2}), longs({39, 3, -1})}, longs({4052555153018976267, -8, 0}));
  expect("Pow", {}, {longs({4097, 3, 10}), values({3}, {2, 39, 0.5})}, longs({16785409, 4052555153018976267, 3}));
  const auto scalar = [](std::int64_t value) { return Input{Tensor::of(DataType::int64, {}, std::vector{value})}; };
  constexpr std::int64_t far = (1LL << 60) + 1;
  expect("Range", {}, {scalar(far), scalar(far + 7), scalar(3)}, longs({far, far + 3, far + 6}));
  expect("Range", {}, {scalar(7 * far), scalar(-7 * far), scalar(-5 * far)}, longs({7 * far, 2 * far, -3 * far}));
}

TEST_CASE("casts agree with their reference", "[ops][quick]") {
  for (const DataType type :
       {DataType::boolean, DataType::int8, DataType::int64, DataType::float16, DataType::bfloat16}) {
    check("Cast", {{"to", static_cast<std::int64_t>(type)}}, {between(-100, 100, {27})});
    check("Cast", {{"to", 1}}, {random({24}, type)});
  }
  Network there_and_back;
  const std::string x = there_and_back.add(values({4}, {1e5, 2049, 2051, 1.75 * 0x1p-24}));
  there_and_back.add("Mul", {there_and_back.add("Cast", {there_and_back.add("Cast", {x}, {{"to", 10}})}, {{"to", 1}}),
                             there_and_back.add(values({4}, {1, 1, 1, 0x1p35}))});
  expect(there_and_back, values({4}, {infinity, 2048, 2052, 4096}));
  expect("Cast", {{"to", 10}}, {values({4}, {1e5, -1e5, 2049, 2051})},
         values({4}, {infinity, -infinity, 2048, 2052}, DataType::float16));
}

TEST_CASE("arithmetic that GLSL leaves undefined has ONNX's values", "[ops]") {
  expect("Pow", {}, {values({6}, {-2, -2, -1.5, 0, -8, 0}), values({6}, {2, 3, 0, 0, 0.5, 0.5})},
         values({6}, {4, -8, 1, 1, nan, 0}));
  expect("Max", {}, {values({3}, {nan, 1, -infinity}), values({3}, {1, nan, 2})}, values({3}, {nan, nan, 2}));
  expect("Tanh", {}, {values({3}, {-200, 200, infinity})}, values({3}, {-1, 1, 1}));
  expect("Sigmoid", {}, {values({3}, {-200, 200, 0})}, values({3}, {0, 1, 0.5}));
  expect("Log", {}, {values({3}, {0, -1, 1})}, values({3}, {-infinity, nan, 0}));
  expect("Mod", {{"fmod", 1}}, {values({2}, {-5.5, 5.5}), values({2}, {2, -2})}, values({2}, {-1.5, 1.5}));
  expect("Gelu", {{"approximate", "tanh"}}, {values({3}, {-100, 13.25, 100})}, values({3}, {0, 13.25, 100}));

  Network quotient;
  quotient.add("Ceil", {quotient.add(
                           "Div", {quotient.add(values({3}, {165, 21, 49})), quotient.add(values({3}, {15, 7, 49}))})});
  expect(quotient, values({3}, {11, 3, 1}));
}

}  // namespace hekla::test

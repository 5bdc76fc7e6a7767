// The minimum tier has no 64-bit integers, and computes with pairs of words.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <random>

#include "backend/execution/host_tensor.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Numbers of every length and both signs, after those at the edges of a word.
Input wide(DataType type, std::uint64_t seed, int most_bits = 64) {
  std::mt19937_64 generator(seed);
  std::vector<std::int64_t> numbers{0, 1, -1, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0x100000000, -0x100000000};
  std::ranges::shuffle(numbers, generator);
  while (numbers.size() < 200)
    numbers.push_back(static_cast<std::int64_t>(generator()) >> (64 - most_bits + generator() % most_bits));
  return {Tensor::of(type, {4, 50}, std::move(numbers))};
}

}  // namespace

TEST_CASE("64-bit arithmetic is exact in all bits", "[ops]") {
  for (const DataType type : {DataType::int64, DataType::uint64}) {
    Network network;
    const std::string a = network.add(wide(type, 1));
    const std::string b = network.add(wide(type, 2));
    for (const char* const op :
         {"Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Less", "LessOrEqual", "Equal", "BitwiseXor"}) {
      network.add(op, {a, b});
    }
    network.add("Abs", {a});
    network.add("ReduceMax", {a, network.add(list({1}))});
    network.add("TopK", {a, network.add(list({5}))}, {}, 2);
    check(network);
  }
  for (const char* const direction : {"LEFT", "RIGHT"}) {
    check("BitShift", {{"direction", direction}},
          {wide(DataType::uint64, 3), between(0, 64, {4, 50}, DataType::uint64)});
  }
  check("Pow", {}, {between(-9, 10, {99}, DataType::int64), between(0, 19, {99}, DataType::int64)});
  check("CumSum", {}, {wide(DataType::int64, 4, 56), number(1, DataType::int64)});
  check("ReduceMean", {}, {wide(DataType::int64, 5, 56), list({1})});
}

TEST_CASE("64-bit integers are converted as on the host", "[ops]") {
  for (const DataType from : {DataType::int64, DataType::uint64}) {
    for (const DataType to : {DataType::float32, DataType::int32, DataType::uint8, DataType::boolean}) {
      expect("Cast", {{"to", static_cast<int>(to)}}, {wide(from, 6)}, {convert(*wide(from, 6).tensor, to)});
    }
  }
  expect("Cast", {{"to", 7}}, {values({5}, {-0.9, 4294967296, -0x1.fffffep62, 3e9, -2.5})},
         values({5}, {0, 4294967296, -0x1.fffffep62, 3e9, -2}, DataType::int64));
}

TEST_CASE("an index whose low word is in range is still out of it", "[ops]") {
  for (const double index : {0x1p32, -0x1p32, 0x1p32 - 1}) {
    const Network network = single_node("Gather", {}, {random({3}), values({1}, {index}, DataType::int64)});
    const Graph graph = network.graph();
    for (const Limits limits : {Limits::device, Limits::minimum}) {
      CHECK_THROWS_WITH(Context(graph, registry(), gpu(limits), {}).run(network.inputs()),
                        ContainsSubstring("an index is out of range for an axis of size 3"));
    }
  }
}

}  // namespace hekla::test

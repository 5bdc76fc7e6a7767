#include <catch2/catch_test_macros.hpp>
#include <random>

#include "backend/plan/arena.hpp"
#include "backend/plan/schedule.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Bindings = std::vector<Binding>;

Bindings step(const std::vector<TensorId>& reads, TensorId written) {
  Bindings bindings{{.tensor = written, .written = true}};
  for (const TensorId tensor : reads) bindings.push_back({.tensor = tensor, .read = true});
  return bindings;
}

Levels levels_of(const std::vector<Bindings>& steps, const std::vector<std::uint64_t>& bytes = {}) {
  return schedule(std::vector<Task>(steps.begin(), steps.end()), bytes);
}

/// Convolutions of many widths on three resolutions, with branches, joins and long skips.
Network random_network(unsigned seed) {
  struct Image {
    std::string name;
    std::int64_t channels;
    std::int64_t side;
  };
  std::mt19937 dice(seed);
  Network n;
  std::vector<Image> images{{n.add(random({1, 8, 32, 32})), 8, 32}};
  for (int layer = 0; layer < 60; ++layer) {
    const auto earlier = [&](std::size_t reach) { return images.rbegin()[dice() % std::min(reach, images.size())]; };
    const Image x = earlier(3);
    const Image other = earlier(20);
    const auto channels = static_cast<std::int64_t>(8 * (1 + dice() % 8));
    const std::int64_t stride = x.side > 8 && dice() % 12 == 0 ? 2 : 1;
    std::string source = x.name;
    std::int64_t width = x.channels;
    if (other.side == x.side && dice() % 2 == 0) {
      source = n.add("Concat", {x.name, other.name}, {{"axis", 1}});
      width += other.channels;
    }
    const std::string weights = n.add(weight(random({channels, width, 1, 1})));
    images.push_back(
        {n.add("Conv", {source, weights}, {{"strides", Shape{stride, stride}}}), channels, x.side / stride});
  }
  return n;
}

}  // namespace

TEST_CASE("independent dispatches share a level", "[plan]") {
  CHECK(levels_of({step({0}, 1), step({1}, 2), step({0}, 3), step({2, 3}, 4)}) == Levels{{0, 2}, {1}, {3}});
  // Two parts of one tensor: its reader waits for the later.
  CHECK(levels_of({step({0}, 1), step({1}, 2), step({0}, 2), step({2}, 3)}) == Levels{{0, 2}, {1}, {3}});
  // A write waits for earlier reads.
  CHECK(levels_of({step({0}, 1), step({1}, 2), step({0}, 1)}) == Levels{{0}, {1}, {2}});
}

TEST_CASE("a dispatch waits if its result is larger than what it would keep alive", "[plan]") {
  const std::vector steps{step({0}, 1), step({1}, 2), step({0}, 3), step({2, 3}, 4)};
  CHECK(levels_of(steps, {10, 1, 1, 20, 1}) == Levels{{0}, {1, 2}, {3}});
  CHECK(levels_of(steps, {10, 1, 1, 5, 1}) == Levels{{0, 2}, {1}, {3}});
}

TEST_CASE("side branches do not all take their memory at the start", "[plan]") {
  Network n;
  const std::string small = n.add(random({64, 1}));
  std::string x = n.add(random({64, 64}));
  for (int layer = 0; layer < 20; ++layer) {
    const std::string side = n.add("Softmax", {n.add("MatMul", {small, n.add(weight(random({1, 64})))})});
    x = n.add("MatMul", {x, side});
  }
  const Plan plan = plan_of(n);
  CHECK(plan.levels.size() == 22);
  // A level has three dispatches, each with an operand and a result.
  CHECK(plan.live_bytes <= sizeof(float) * (6 * 64 * 64 + 64));
}

TEST_CASE("the arena is at most 1.15 times the peak of live bytes", "[plan]") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    INFO("seed " << seed);
    const Plan plan = plan_of(random_network(seed));
    CHECK(plan.arena_bytes() >= plan.live_bytes);
    CHECK(plan.arena_bytes() * 100 <= plan.live_bytes * 115);
  }
}

TEST_CASE("the arena never lets two live tensors overlap", "[plan]") {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 dice(seed);
    std::vector<Lifetime> lifetimes(40);
    for (Lifetime& lifetime : lifetimes) {
      lifetime = {.bytes = 1 + dice() % 5000, .first = dice() % 30};
      lifetime.last = lifetime.first + dice() % 6;
    }
    const Arena arena = pack(lifetimes);
    const auto end = [&](std::size_t index) { return arena.offsets[index] + lifetimes[index].bytes; };
    for (std::size_t a = 0; a < lifetimes.size(); ++a) {
      REQUIRE(arena.offsets[a] % binding_alignment == 0);
      REQUIRE(end(a) <= arena.bytes);
      for (std::size_t b = 0; b < a; ++b) {
        const bool together = lifetimes[a].first <= lifetimes[b].last && lifetimes[b].first <= lifetimes[a].last;
        if (together && end(a) > arena.offsets[b] && end(b) > arena.offsets[a]) FAIL("overlap with seed " << seed);
      }
    }
  }
}

TEST_CASE("a chain of any length takes the memory of two tensors", "[plan]") {
  Network n;
  std::string x = n.add(random({16, 16}));
  for (int step = 0; step < 20; ++step) x = n.add("Softmax", {x});
  const Plan plan = plan_of(n);
  CHECK(plan.arena_bytes() == sizeof(float) * 2 * 16 * 16);
  CHECK(plan.live_bytes == plan.arena_bytes());
}

TEST_CASE("shape arithmetic costs no dispatch", "[plan]") {
  Network n;
  const std::string x = n.add(random({4, 6}));
  const std::string rows = n.add("Gather", {n.add("Shape", {x}), n.add(list({0}))});
  const std::string shape = n.add("Concat", {n.add("Mul", {rows, n.add(list({2}))}), n.add(list({-1}))}, {{"axis", 0}});
  n.add("Reshape", {x, shape});
  const Plan plan = plan_of(n);
  CHECK(plan.encoding.dispatches.empty());
  CHECK(plan.outputs[0].shape == Shape{8, 3});
}

}  // namespace hekla::test

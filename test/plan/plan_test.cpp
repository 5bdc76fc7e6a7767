#include <catch2/catch_test_macros.hpp>
#include <random>

#include "backend/plan/arena.hpp"
#include "backend/plan/schedule.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

Dispatch step(const std::vector<TensorId>& reads, TensorId written) {
  Dispatch dispatch{.bindings = {{.tensor = written, .written = true}}};
  for (const TensorId tensor : reads) dispatch.bindings.push_back({.tensor = tensor, .read = true});
  return dispatch;
}

}  // namespace

TEST_CASE("independent dispatches share a level", "[plan]") {
  CHECK(schedule(std::vector{step({0}, 1), step({1}, 2), step({0}, 3), step({2, 3}, 4)}) == Levels{{0, 2}, {1}, {3}});
  // Two parts of one tensor: its reader waits for the later.
  CHECK(schedule(std::vector{step({0}, 1), step({1}, 2), step({0}, 2), step({2}, 3)}) == Levels{{0, 2}, {1}, {3}});
  // A write waits for earlier reads.
  CHECK(schedule(std::vector{step({0}, 1), step({1}, 2), step({0}, 1)}) == Levels{{0}, {1}, {2}});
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
  CHECK(plan_of(n).arena_bytes == sizeof(float) * 2 * 16 * 16);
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

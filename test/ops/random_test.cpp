#include <catch2/catch_test_macros.hpp>

#include "backend/execution/host_tensor.hpp"
#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("seeded random numbers are the reference's", "[ops][quick]") {
  check("RandomUniform", {{"shape", Shape{5, 7}}, {"seed", 3.0F}, {"low", -2.0F}}, {});
}

TEST_CASE("normal draws have their moments, and are new in each node and each run", "[ops]") {
  Network n;
  for (int node = 0; node < 2; ++node) {
    n.add("RandomNormal", {}, {{"shape", Shape{200, 200}}, {"seed", 1.0F}, {"mean", 3.0F}, {"scale", 2.0F}});
  }
  const Graph graph = n.graph();
  Context context(graph, registry(), gpu(), {});
  const auto standard = [](const Tensor& drawn) { return Reals((reals_of(drawn) - 3) / 2); };
  const std::vector<Tensor> first = context.run({});
  const Reals x = standard(first[0]);
  // Four standard errors, for 40,000 draws.
  constexpr double error = 0.02;
  CHECK(std::abs(x.mean()) < error);
  CHECK(std::abs(x.square().mean() - 1) < 1.5 * error);
  CHECK(std::abs((x.head(x.size() - 1) * x.tail(x.size() - 1)).mean()) < error);
  CHECK(std::abs((x * standard(first[1])).mean()) < error);
  CHECK(std::abs((x * standard(context.run({})[0])).mean()) < error);
  CHECK(context.statistics().plans == 1);
}

}  // namespace hekla::test

#include <catch2/catch_test_macros.hpp>

#include "runtime/reference.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

void check_under(const Capabilities& limits, const Network& network) {
  Gpu device = gpu();
  device.capabilities = limits;
  const Graph graph = network.graph();
  check_close(Context(graph, registry(), device, {}).run(network.inputs())[0],
              run_reference(graph, registry(), network.inputs())[0], 1e-5);
}

}  // namespace

TEST_CASE("a tensor larger than one binding is bound in pages", "[execution]") {
  const Capabilities limits{.storage_buffers = 8, .storage_range = 1024};
  const Network network = single_node("Gather", {}, {weight(random({60, 12})), between(0, 60, {30}, DataType::int32)});
  CHECK(plan_of(network, {.capabilities = limits}).encoding.dispatches[0].bindings.size() == 7);
  check_under(limits, network);
}

TEST_CASE("parameters past the push constant limit travel in a uniform buffer", "[execution]") {
  const Capabilities limits{.push_constant_bytes = 16};
  const Network network = single_node("MatMul", {}, {random({5, 7}), random({7, 3})});
  CHECK(plan_of(network, {.capabilities = limits}).encoding.dispatches[0].parameters.size() > 4);
  check_under(limits, network);
}

TEST_CASE("workgroups past the limit of one axis go to a second", "[execution]") {
  const Capabilities limits{.workgroups = 7};
  for (const Network& network :
       {single_node("Neg", {}, {random({2999})}), single_node("Softmax", {}, {random({61, 33})}),
        single_node("MatMul", {}, {random({23, 2, 3}), random({23, 3, 2})})}) {
    const auto workgroups = plan_of(network, {.capabilities = limits}).encoding.dispatches[0].workgroups;
    CHECK((workgroups[0] <= 7 && workgroups[1] > 1));
    check_under(limits, network);
  }
}

}  // namespace hekla::test

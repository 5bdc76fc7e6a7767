#include <catch2/catch_test_macros.hpp>

#include "backend/execution/host_tensor.hpp"
#include "runtime/reference.hpp"
#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("tied weights are held once, even if the model has a transposed copy", "[session]") {
  const Input table = weight(random({64, 32}));
  const Tensor copy = read_view(*table.tensor, permute(dense_view(0, DataType::float32, {64, 32}), {1, 0}));
  for (const bool copied : {false, true}) {
    Network n;
    const std::string embedding = n.add(table);
    const std::string rows = n.add("Gather", {embedding, n.add(between(0, 64, {5}, DataType::int32))});
    n.add("MatMul", {rows, copied ? n.add(weight({copy})) : n.add("Transpose", {embedding})});
    const Graph graph = n.graph();
    Context context(graph, registry(), gpu(), {});
    check_close(context.run(n.inputs())[0], run_reference(graph, registry(), n.inputs())[0], 1e-5);
    CHECK(context.statistics().weight_bytes == sizeof(float) * 64 * 32);
  }
}

}  // namespace hekla::test

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "test/harness.hpp"

namespace hekla::test {
namespace {

Tensor one_float(float value) { return Tensor::of(DataType::float32, {1}, std::vector{value}); }

/// y = x * sqrt(gain) + bias, with the defaults 4 and 10.
Model with_defaults() {
  return Model::from_graph({.inputs = {{.name = "x"}},
                            .outputs = {{.name = "y"}, {.name = "root"}},
                            .initializers = {{"gain", one_float(4)}, {"bias", one_float(10)}},
                            .nodes = {{.op = "Sqrt", .version = 18, .inputs = {"gain"}, .outputs = {"root"}},
                                      {.op = "Mul", .version = 18, .inputs = {"x", "root"}, .outputs = {"scaled"}},
                                      {.op = "Add", .version = 18, .inputs = {"scaled", "bias"}, .outputs = {"y"}}},
                            .optional_inputs = {{.name = "gain"}, {.name = "bias"}}});
}

}  // namespace

TEST_CASE("an optional input is a constant in the runs that leave it out", "[session]") {
  for (const Device& device : {DeviceAccess::wrap(gpu()), Device::open("reference")}) {
    Session session(with_defaults(), device);
    const auto y = [&](Tensors inputs) {
      inputs["x"] = one_float(1);
      return session.run(inputs).at("y");
    };
    check_close(y({}), one_float(12), 1e-6);
    const std::uint64_t folded = session.statistics().dispatches;
    for (const float value : {9.0F, 16.0F}) {
      check_close(y({{"gain", one_float(value)}}), one_float(std::sqrt(value) + 10), 1e-6);
      CHECK((session.statistics().dispatches > folded) == (folded > 0));
      check_close(y({{"bias", one_float(value)}}), one_float(2 + value), 1e-6);
      check_close(y({{"gain", one_float(1)}, {"bias", one_float(value)}}), one_float(1 + value), 1e-6);
      check_close(y({}), one_float(12), 1e-6);
      CHECK(session.statistics().dispatches == folded);
    }
    CHECK(session.statistics().plans <= 4);
  }
}

TEST_CASE("an optional input can be bound", "[session]") {
  for (const Device& device : {DeviceAccess::wrap(gpu()), Device::open("reference")}) {
    Session session(with_defaults(), device);
    session.bind("y", "bias", one_float(100));
    session.run({{"x", one_float(1)}});
    session.run({{"x", one_float(1)}, {"gain", one_float(9)}});
    session.run({{"x", one_float(1)}});
    check_close(session.state().at("bias"), one_float(107), 1e-6);
  }
}

TEST_CASE("an optional input needs a default", "[session]") {
  Graph graph = *ModelAccess::graph(with_defaults());
  graph.optional_inputs.push_back({.name = "x"});
  CHECK_THROWS_WITH(Model::from_graph(graph), R"(the optional input "x" has no initializer of its type)");
}

}  // namespace hekla::test

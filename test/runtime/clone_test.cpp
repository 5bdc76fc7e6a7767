#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("a clone shares weights and plans, and has its own state", "[session]") {
  Network n;
  const std::string x = n.add(random({1}));
  const std::string past = n.add(random({1}));
  const std::string present =
      n.add("Concat", {past, n.add("MatMul", {x, n.add(weight(random({8, 8})))})}, {{"axis", 0}});
  const std::string y = n.add("ReduceSum", {present, n.add(list({0}))});
  n.expose(present);
  const Model model = Model::from_graph(n.graph());
  const auto opened = [&](const Device& device) {
    Session session(model, device);
    session.bind(present, past, Tensor(DataType::float32, {0, 8}, {}));
    return session;
  };
  const Tensors token{{x, *random({1, 8}).tensor}};
  Session reference = opened(Device::open("reference"));
  std::vector<Tensor> wanted(6);
  for (Tensor& sum : wanted) sum = reference.run(token).at(y);
  check_close(reference.clone().run(token).at(y), wanted[0], 0);

  std::optional<Session> first = opened(DeviceAccess::wrap(gpu()));
  for (std::size_t step = 0; step < 4; ++step) check_close(first->run(token).at(y), wanted[step], 1e-5);
  const RunStatistics before = first->statistics();
  Session second = first->clone();
  for (std::size_t step = 0; step < 2; ++step) {
    std::future<Tensors> other = first->start(token);
    check_close(second.run(token).at(y), wanted[step], 1e-5);
    check_close(other.get().at(y), wanted[4 + step], 1e-5);
  }
  first.reset();
  check_close(second.run(token).at(y), wanted[2], 1e-5);
  CHECK(second.statistics().plans == before.plans);
  CHECK(second.statistics().weight_bytes == before.weight_bytes);
  CHECK(second.statistics().state_copies == 0);
}

TEST_CASE("a run computes only the outputs that it is asked for", "[session]") {
  Network n;
  const std::string x = n.add(random({1}));
  const std::string negated = n.add("Neg", {x});
  // This would take a second segment, and then fail.
  const std::string faulty = n.add("Gather", {n.add("NonZero", {x}), n.add(list({1000}))}, {{"axis", 1}});
  const Tensors inputs{{x, *values({2}, {1, -2}).tensor}};
  for (const Device& device : {DeviceAccess::wrap(gpu()), Device::open("reference")}) {
    Session session(Model::from_graph(n.graph()), device);
    const Tensors outputs = session.run(inputs, {negated});
    CHECK(outputs.size() == 1);
    check_close(outputs.at(negated), *values({2}, {-1, 2}).tensor, 0);
    CHECK(session.statistics().dispatches <= 1);
    CHECK_THROWS_WITH(session.run(inputs, {faulty}), Catch::Matchers::ContainsSubstring("out of range"));
    CHECK_THROWS_WITH(session.run(inputs, {"absent"}), R"(the model has no output "absent")");
  }
}

}  // namespace hekla::test

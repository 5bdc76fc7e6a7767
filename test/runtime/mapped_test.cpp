#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "backend/plan/lowering.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

/// A validated run makes buffers and recordings of its own for the guards. The layers stay on.
Device unguarded_device() {
  Gpu device = gpu();
  device.validate = false;
  return DeviceAccess::wrap(device);
}

Model negation() { return Model::from_graph(single_node("Neg", {}, {random({1})}).graph()); }

Tensor negated(Session& session, const Tensor& x) { return session.run({{"given0", x}}).at("made0"); }

bool all_are(const Tensor& x, float value) {
  return std::ranges::count(x.values<float>(), value) == element_count(x.shape());
}

}  // namespace

TEST_CASE("a mapped input is read afresh in every run, whole or in part", "[session]") {
  for (const Device& device : {DeviceAccess::wrap(gpu()), Device::open("reference")}) {
    Session session(negation(), device);
    const MappedTensor x = session.allocate(DataType::float32, {40000});
    CHECK(all_are(x.tensor(), 0));
    for (const float value : {1.0F, 2.0F}) {
      std::ranges::fill(x.values<float>(), value);
      CHECK(all_are(negated(session, x.tensor()), -value));
    }
    std::ranges::fill(x.values<float>().last(20000), 3.0F);
    CHECK(all_are(negated(session, {DataType::float32, {20000}, x.bytes().first(80000)}), -2));
    CHECK(all_are(negated(session, {DataType::float32, {20000}, x.bytes().last(80000)}), -3));
    CHECK(all_are(negated(session, {DataType::float32, {8}, x.bytes().last(32)}), -3));
  }
}

TEST_CASE("outputs and mapped tensors outlive later runs, larger plans and their session", "[session]") {
  std::optional<Session> session(std::in_place, negation(), unguarded_device());
  const MappedTensor kept = session->allocate(DataType::float32, {3});
  std::vector<Tensor> outputs;
  for (const std::int64_t size : {8192, 8192, 8192, 8192, 1200000}) {
    const auto value = static_cast<float>(outputs.size());
    outputs.push_back(negated(*session, Tensor::of(DataType::float32, {size}, std::vector(size, -value))));
  }
  session.reset();
  for (std::size_t index = 0; index < outputs.size(); ++index)
    CHECK(all_are(outputs[index], static_cast<float>(index)));
  CHECK(all_are(kept.tensor(), 0));
}

TEST_CASE("a steady run allocates nothing, updates no descriptor and records nothing", "[session]") {
  for (const std::int64_t size : {8, 400000}) {
    Session session(negation(), unguarded_device());
    const std::vector<Tensor> inputs{*random({size}).tensor, session.allocate(DataType::float32, {size}).tensor()};
    const vulkan::Activity at_first = activity_of(gpu().device);
    Tensor held;
    const auto run_all = [&] {
      for (const std::size_t index : {0, 0, 1, 1}) held = negated(session, inputs[index]);
    };
    run_all();
    const vulkan::Activity before = activity_of(gpu().device);
    CHECK(before.allocations > at_first.allocations);
    CHECK(before.descriptor_updates > at_first.descriptor_updates);
    // A large mapped input is a place of its own, as is each of the two buffers for large outputs.
    CHECK(before.recordings == at_first.recordings + (size == 8 ? 1 : 4));
    run_all();
    CHECK(activity_of(gpu().device) == before);
  }
}

TEST_CASE("small tensors cross to the device with no copy command", "[session]") {
  const auto transfers_of = [](std::int64_t size) {
    const Graph graph = single_node("Neg", {}, {random({1})}).graph();
    Program program;
    program.add_input(DataType::float32, {size});
    program.outputs = lower(graph, program.inputs, registry(), program);
    const Plan plan = make_plan(program, registry(), {});
    return plan_transfers(program, plan, plan.inputs, std::array{plan.outputs[0].tensor}, 0);
  };
  const Transfers small = transfers_of(128);
  CHECK((small.nearby.tensors.size() == 1 && small.staged.tensors.empty()));
  CHECK(small.results.tensors.begin()->second.direct);
  const Transfers large = transfers_of(1 << 20);
  CHECK((large.nearby.tensors.empty() && large.staged.tensors.size() == 1));
  CHECK(!large.results.tensors.begin()->second.direct);
}

}  // namespace hekla::test

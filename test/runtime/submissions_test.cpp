#include <vulkan/vulkan_core.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "backend/plan/pacing.hpp"
#include "test/harness.hpp"
#include "test/shipped.hpp"

namespace hekla::test {
namespace {

Network layers() {
  Network network;
  std::string x = network.add(random({3, 8, 37, 41}));
  for (int layer = 0; layer < 3; ++layer) {
    x = network.add("Conv", {x, network.add(weight(random({8, 8, 3, 3})))}, {{"pads", Shape{1, 1, 1, 1}}});
    x = network.add("Softmax", {x});
  }
  x = network.add("Transpose", {network.add("MaxPool", {x}, {{"kernel_shape", Shape{2, 2}}})});
  network.add("ReduceSum", {network.add("MatMul", {x, network.add(random({3, 50}))}), network.add(list({0}))});
  return network;
}

/// What each submission does first, on a device whose functions come from `instance_function`.
std::function<void()>& on_submit() {
  static std::function<void()> action;
  return action;
}

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* work, VkFence fence) {
  if (on_submit()) on_submit()();
  return vkQueueSubmit(queue, count, work, fence);
}

PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
  if (name == std::string_view("vkGetDeviceProcAddr")) return reinterpret_cast<PFN_vkVoidFunction>(device_function);
  return name == std::string_view("vkQueueSubmit") ? reinterpret_cast<PFN_vkVoidFunction>(submit)
                                                   : vkGetDeviceProcAddr(device, name);
}

PFN_vkVoidFunction instance_function(VkInstance instance, const char* name) {
  return name == std::string_view("vkGetDeviceProcAddr") ? device_function(nullptr, name)
                                                         : vkGetInstanceProcAddr(instance, name);
}

}  // namespace

TEST_CASE("no submission is estimated above the limit, even where one dispatch is", "[plan]") {
  const Network network = single_node("MatMul", {}, {random({2048, 256}), random({256, 2048})});
  const Capabilities slow{.operations_per_second = 1e9};
  const Dispatch whole = plan_of(network, {.capabilities = slow}).encoding.dispatches.at(0);
  const Dispatch divided =
      plan_of(network, {.capabilities = slow, .submission_seconds = 0.5}).encoding.dispatches.at(0);
  CHECK((whole.row_seconds > 2 && !whole.shader.row_by_row));
  CHECK((divided.row_seconds <= 0.5001 && divided.shader.row_by_row && divided.workgroups[1] == 5));

  Pacer pacer(1);
  std::string breaks;
  for (const double seconds : {3.0, 0.4, 0.4, 0.4, 0.5, 0.2}) breaks += pacer.begins_submission(seconds) ? '|' : '.';
  CHECK(breaks == ".|.|.|");
}

TEST_CASE("a divided run gives the same bits as a whole one", "[session]") {
  const Network network = layers();
  const Graph graph = network.graph();
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    Context whole(graph, registry(), gpu(), {.precision = precision});
    const Tensor wanted = whole.run(network.inputs())[0];
    CHECK(whole.statistics().submits == 1);
    // A third of the first dispatch's work, without what pacing.cpp counts for its launch.
    const double third = whole.plan().encoding.dispatches[0].row_seconds / 3 - 10e-6 / 3;
    Context divided(graph, registry(), gpu(), {.precision = precision, .submission_seconds = third});
    for (int run = 0; run < 2; ++run) check_close(divided.run(network.inputs())[0], wanted, 0);
    Context shipped(graph, registry(), shipped_gpu(), {.precision = precision, .submission_seconds = third});
    check_close(shipped.run(network.inputs())[0], wanted, 0);
    CHECK(divided.statistics().submits > divided.statistics().dispatches);
  }
}

TEST_CASE("a run is cancelled between submissions, and the next is right", "[session]") {
  const Network network = layers();
  const Tensors inputs{{"given0", network.inputs()[0]}, {"given4", network.inputs()[1]}};
  Session session(Model::from_graph(network.graph()), Device::open({}, {.get_instance_proc_addr = instance_function}),
                  {.submission_seconds = 20e-6});
  const Tensor wanted = session.run(inputs).begin()->second;
  REQUIRE(session.statistics().submits > 3);

  const std::stop_source stop;
  int submissions = 0;
  on_submit() = [&] {
    if (++submissions == 2) stop.request_stop();
  };
  CHECK_THROWS_WITH(session.start(inputs, stop.get_token()).get(), "the run was cancelled");
  CHECK(submissions == 2);
  on_submit() = nullptr;
  CHECK_FALSE(session.statistics().device_seconds);
  CHECK(std::ranges::equal(session.run(inputs).begin()->second.bytes(), wanted.bytes()));
}

TEST_CASE("started runs keep their order", "[session]") {
  const Network network = single_node("Concat", {{"axis", 0}}, {random({0}), random({1})});
  Session session(Model::from_graph(network.graph()), Device::open("reference"));
  session.bind("made0", "given0", network.inputs()[0]);
  std::vector<float> numbers(50);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<std::future<Tensors>> runs(numbers.size());
  std::ranges::transform(numbers, runs.begin(),
                         [&](float number) { return session.start({{"given1", *values({1}, {number}).tensor}}); });
  runs.back().get();
  CHECK(std::ranges::equal(session.state().at("given0").values<float>(), numbers));
}

}  // namespace hekla::test

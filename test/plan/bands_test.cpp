#include "test/bands.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "backend/graph/graph_limits.hpp"
#include "backend/plan/lowering.hpp"
#include "runtime/reference.hpp"

namespace hekla::test {
namespace {

constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30;

/// Dense blocks, and then two doublings of the size: the form of ESRGAN.
Network upscaler(const Shape& picture, std::int64_t width, int blocks) {
  Network n;
  const auto convolve = [&](const std::string& x, std::int64_t from, std::int64_t to) {
    const std::string weights = n.add(weight(between(-0.1, 0.1, {to, from, 3, 3})));
    return n.add("LeakyRelu", {n.add("Conv", {x, weights}, {{"pads", Shape(4, 1)}})});
  };
  const std::string stem = convolve(n.add(random(picture)), picture[1], width);
  std::string x = stem;
  for (int block = 0; block < blocks; ++block) {
    std::vector<std::string> parts{x, convolve(x, width, width / 2)};
    parts.push_back(convolve(n.add("Concat", parts, {{"axis", 1}}), width * 3 / 2, width / 2));
    x = n.add("Add", {x, convolve(n.add("Concat", parts, {{"axis", 1}}), 2 * width, width)});
  }
  x = n.add("Add", {x, stem});
  for (int doubling = 0; doubling < 2; ++doubling) {
    x = convolve(n.add("Resize", {x, "", n.add(weight(values({4}, {1, 1, 2, 2})))}), width, width);
  }
  convolve(convolve(x, width, width), width, 3);
  return n;
}

/// For an input that the test need not hold.
Plan plan_for_picture(const Graph& graph, const Shape& picture, const MemoryLimits& memory) {
  Program program;
  program.add_input(DataType::float32, picture);
  program.outputs = lower(graph, program.inputs, registry(), program);
  return make_plan(program, registry(),
                   {.capabilities = {.storage_buffers = 16, .storage_range = 4 * gibibyte - 1, .storage16 = true},
                    .precision = Precision::fp16,
                    .memory = memory});
}

double arithmetic_of(const Plan& plan) {
  double total = 0;
  for (const Dispatch& dispatch : plan.encoding.dispatches) total += dispatch.arithmetic;
  return total;
}

}  // namespace

TEST_CASE("a large picture is planned in bands, with little work done twice", "[bands]") {
  const Graph graph = upscaler({1, 3, 1, 1}, 64, 3).graph();
  const Shape picture{1, 3, 1080, 1920};
  const Plan whole = plan_for_picture(graph, picture, {});
  CHECK(whole.bands == 0);
  CHECK(whole.arena_bytes() > 7 * gibibyte);
  for (const std::uint64_t limit : {4 * gibibyte, 2 * gibibyte, gibibyte}) {
    CAPTURE(limit);
    const Plan plan = plan_for_picture(graph, picture, {.activation_bytes = limit});
    CHECK(plan.bands > 0);
    CHECK(plan.activation_bytes() <= limit);
    CHECK(arithmetic_of(plan) < 1.1 * arithmetic_of(whole));
  }
}

TEST_CASE("only a tensor that exists whole is limited in its elements", "[bands]") {
  const Graph graph = upscaler({1, 3, 1, 1}, 64, 1).graph();
  const Plan plan = plan_for_picture(graph, {1, 3, 3000, 4000}, {.buffer_bytes = 4 * gibibyte});
  CHECK(plan.bands > 0);
  CHECK(std::ranges::max(plan.arena_buffers) <= 4 * gibibyte);
  CHECK(std::ranges::all_of(plan.arena_places, [&](const auto& placed) {
    return plan.encoding.tensors[placed.first].count <= max_elements;
  }));
  CHECK_THROWS_WITH(plan_for_picture(graph, {1, 3, 8000, 8000}, {}),
                    Catch::Matchers::ContainsSubstring("has more than 2147483647 elements, and cannot be in bands"));
}

TEST_CASE("the device's free memory is the limit by default", "[bands]") {
  const Graph graph = upscaler({1, 3, 1, 1}, 64, 1).graph();
  CHECK(plan_for_picture(graph, {1, 3, 1080, 1920}, {.free_bytes = 2 * gibibyte}).arena_bytes() < 2 * gibibyte);
  CHECK_THROWS_WITH(plan_for_picture(graph, {1, 3, 1080, 1920}, {.free_bytes = gibibyte / 4}),
                    Catch::Matchers::Matches(R"(the activations need at least \d+ bytes \(4\d\d MiB\), )"
                                             R"(and the device's free memory is 268435456 bytes)"));
}

TEST_CASE("mirrored borders and filtered resizing do not keep a picture whole", "[bands]") {
  for (const std::string step : {"reflect", "edge", "linear", "cubic", "nearest"}) {
    CAPTURE(step);
    Network n;
    const auto convolve = [&](const std::string& x, std::int64_t from, std::int64_t to) {
      return n.add("Conv", {x, n.add(weight(random({to, from, 3, 3})))});
    };
    const std::string x = convolve(n.add(random({1, 1, 40, 4})), 1, 64);
    const bool pads = step == "reflect" || step == "edge";
    convolve(pads ? n.add("Pad", {x, n.add(list({0, 0, 1, 1, 0, 0, 1, 1}))}, {{"mode", step}})
                  : n.add("Resize", {x, "", n.add(weight(values({4}, {1, 1, 1.5, 1.5})))}, {{"mode", step}}),
             64, 1);
    const Graph graph = n.graph();
    CHECK(plan_for_picture(graph, {1, 1, 3000, 4000}, {.activation_bytes = gibibyte}).bands > 0);
    CHECK(check_all_bandings(n) > 0);
    if (step == "reflect" || step == "linear") CHECK(check_in_least_memory(n) > 0);
  }
}

TEST_CASE("a pool runs in bands when it stores its result in another shape", "[bands]") {
  Network n;
  const auto convolve = [&](const std::string& x, std::int64_t from, std::int64_t to) {
    return n.add("Conv", {x, n.add(weight(random({to, from, 3, 1})))});
  };
  const std::string x = convolve(n.add(random({2, 1, 40, 1})), 1, 16);
  const std::string pooled = n.add("MaxPool", {x}, {{"kernel_shape", Shape{3, 1}}});
  const std::string turned = n.add("Transpose", {pooled}, {{"perm", Shape{0, 3, 2, 1}}});
  convolve(n.add("Tanh", {turned}), 1, 1);
  CHECK(check_all_bandings(n) > 0);
}

TEST_CASE("an upscaler in bands gives the reference's picture", "[bands]") {
  const Network network = upscaler({2, 3, 32, 3}, 16, 1);
  CHECK(check_all_bandings(network) > 4);
  CHECK(check_in_least_memory(network, gpu(Limits::minimum)) > 4);
}

TEST_CASE("what a session keeps for other plans stays within its limit", "[bands]") {
  const Graph graph = upscaler({1, 3, 1, 1}, 16, 0).graph();
  constexpr std::uint64_t limit = 300'000;
  for (const Storage storage : {Storage::buffer, Storage::image}) {
    Context context(graph, registry(), gpu(), {.storage = storage, .memory_limit = limit});
    for (const std::int64_t rows : {8, 20, 21, 22, 64, 8, 64}) {
      CAPTURE(storage, rows);
      const std::vector<Tensor> inputs{*random({1, 3, rows, 6}).tensor};
      check_close(context.run(inputs)[0], run_reference(graph, registry(), inputs)[0], 1e-4);
      CHECK(context.statistics().activation_bytes <= limit);
    }
    CHECK(context.plans()[0]->bands > 0);
  }
}

}  // namespace hekla::test

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "backend/vulkan/commands.hpp"
#include "backend/vulkan/lavapipe.hpp"
#include "test/harness.hpp"
#include "test/vulkan/heap.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

Shader scaling(double factor) {
  return {.name = "scale",
          .code = R"(#version 460
                     layout(constant_id = 0) const float factor = 1;
                     layout(binding = 0) readonly buffer X { float x[]; };
                     layout(binding = 1) writeonly buffer Y { float y[]; };
                     void main() { y[gl_WorkGroupID.x] = factor * x[gl_WorkGroupID.x]; })",
          .constants = {{0, factor}}};
}

float scaled(const Device& device, double factor) {
  const Tensor two = *number(2).tensor;
  const KernelResult result = run_kernel(device, scaling(factor), {.bindings = {{{0, 0}, two}, {{0, 1}, two}}});
  return result.written.at({0, 1}).values<float>()[0];
}

std::shared_ptr<const vulkan::Pipeline> scaling_pipeline(const Gpu& device) {
  const vulkan::Shader shader{.name = "scale", .key = "scale", .source = [] { return scaling(1).code; }};
  return device.pipelines->get(std::array{&shader}, {})[0];
}

}  // namespace

TEST_CASE("pipelines share modules and layouts, and can be dropped", "[vulkan]") {
  const Device device = DeviceAccess::open({}, {}, true);
  const auto counts = [&] {
    const vulkan::PipelineCounts now = DeviceAccess::gpu(device)->pipelines->counts();
    return std::array{now.pipelines, now.modules, now.layouts, now.set_layouts};
  };
  using Counts = std::array<std::size_t, 4>;
  for (const double factor : {3, 5, 3}) CHECK(scaled(device, factor) == 2 * factor);
  CHECK(counts() == Counts{2, 1, 1, 1});
  auto held = scaling_pipeline(*DeviceAccess::gpu(device));
  device.drop_caches();
  CHECK(counts() == Counts{1, 1, 1, 1});
  held.reset();
  device.drop_caches();
  CHECK(counts() == Counts{});
  CHECK(scaled(device, 7) == 14);
}

TEST_CASE("descriptor pools start empty, grow in batches and are recycled", "[vulkan]") {
  const Gpu device = *DeviceAccess::gpu(DeviceAccess::open({}, {.descriptor_batch = 2}, true));
  const auto pipeline = scaling_pipeline(device);
  const vulkan::Range x = allocate(device.device, 4, vulkan::Memory::device, "x");
  const auto pools = make_pools(device.device);
  const auto new_pools = [&](int dispatches) {
    const std::uint64_t before = activity_of(device.device).allocations;
    vulkan::Commands commands(pools);
    for (int index = 0; index < dispatches; ++index) {
      commands.record(commands.prepare(pipeline, {{{0, 0}, x}, {{0, 1}, x}}, {}, {1, 1, 1}, "scale"));
      commands.barrier();
    }
    return activity_of(device.device).allocations - before;
  };
  CHECK(new_pools(2) == 1);
  CHECK(new_pools(6) == 1);
  CHECK(new_pools(6) == 0);
  CHECK(new_pools(7) == 1);
}

TEST_CASE("more dispatches than a process has mappings run, or are refused", "[vulkan]") {
  constexpr std::uint64_t count = 70'000;
  const Gpu device = *DeviceAccess::gpu(DeviceAccess::open({}, {}, false));
  const auto pipeline = scaling_pipeline(device);
  const vulkan::Range x = allocate(device.device, 256 * count, vulkan::Memory::device, "x");
  const auto prepare = [&](std::uint64_t different) {
    const std::uint64_t before = activity_of(device.device).descriptor_updates;
    vulkan::Commands commands(device.device);
    for (std::uint64_t index = 0; index < count; ++index) {
      const vulkan::Range y = x.part(256 * (index % different), 4);
      commands.prepare(pipeline, {{{0, 0}, y}, {{0, 1}, y}}, {}, {1, 1, 1}, "scale");
    }
    return activity_of(device.device).descriptor_updates - before;
  };
  if (vulkan::is_lavapipe(device.device.info())) {
    CHECK_THROWS_WITH(prepare(count), ContainsSubstring("50000 descriptor sets"));
  } else {
    CHECK(prepare(count) == count);
  }
  CHECK(prepare(10) == 4096 + 10);
}

TEST_CASE("a binding without memory, or past its buffer, is an error", "[vulkan]") {
  const vulkan::Range x = allocate(gpu().device, 4, vulkan::Memory::device, "x");
  const auto bind = [&](const vulkan::Range& y) {
    vulkan::Commands(gpu().device).prepare(scaling_pipeline(gpu()), {{{0, 0}, x}, {{0, 1}, y}}, {}, {1, 1, 1}, "scale");
  };
  CHECK_THROWS_WITH(bind({}), ContainsSubstring("0:1") && ContainsSubstring("without memory"));
  CHECK_THROWS_WITH(bind(x.part(0, 4096)), ContainsSubstring("0:1 is too large"));
}

TEST_CASE("under minimum limits, a use past them fails where it is encoded", "[vulkan]") {
  const Gpu& least = gpu(Limits::minimum);
  CHECK_FALSE((least.capabilities.int64 || least.capabilities.float16 || least.capabilities.storage8 ||
               !least.capabilities.matrices.empty()));
  const vulkan::Range x = allocate(least.device, (128 << 20) + 256, vulkan::Memory::device, "x");
  const auto encode = [&](const vulkan::Range& y, std::uint32_t workgroups) {
    vulkan::Commands(least.device)
        .prepare(scaling_pipeline(least), {{{0, 0}, x.part(0, 4)}, {{0, 1}, y}}, {}, {workgroups, 1, 1}, "scale");
  };
  CHECK_NOTHROW(encode(x.part(256, 128 << 20), 65535));
  CHECK_THROWS_WITH(encode(x, 1), ContainsSubstring("too large"));
  CHECK_THROWS_WITH(encode(x.part(64, 4), 1), ContainsSubstring("multiple of 256"));
  CHECK_THROWS_WITH(encode(x.part(0, 4), 65536), ContainsSubstring("workgroups"));

  const auto compile = [&](const std::string& declarations, const std::string& body) {
    run_kernel(DeviceAccess::wrap(least), {.code = "#version 460\n" + declarations + "\nvoid main() {" + body + "}"},
               {});
  };
  CHECK_THROWS_WITH(compile("layout(local_size_x = 256) in;", ""), ContainsSubstring("allows 128"));
  CHECK_THROWS_WITH(compile("shared uint words[4097];", "words[0] = 1;"), ContainsSubstring("allows 16384"));
  CHECK_THROWS_WITH(compile("shared double x;", "x = 1;"), ContainsSubstring("shaderFloat64"));
}

// The validation layer reports an object that is made with callbacks and destroyed without, and the reverse.
TEST_CASE("the host's allocation callbacks get back all that they gave", "[vulkan]") {
  if (!gpu().capabilities.graphics) SKIP("the device cannot draw");
  Heap heap;
  {
    const VkAllocationCallbacks callbacks = heap.callbacks();
    const Device device = DeviceAccess::open({}, {.allocation_callbacks = &callbacks}, true);
    const std::size_t at_first = heap.held();
    const Network network = single_node("hekla.Rasterize", {{"height", 4}, {"width", 4}},
                                        {random({3, 3}), values({1, 3}, {0, 1, 2}, DataType::int32), random({3, 2})});
    const Graph graph = network.graph();
    Context context(graph, registry(), *DeviceAccess::gpu(device), {.storage = Storage::image});
    context.run(network.inputs());
    CHECK(scaled(device, 3) == 6);
    CHECK(at_first > 0);
    CHECK(heap.held() > at_first);
  }
  CHECK(heap.held() == 0);
  CHECK(heap.strangers() == 0);
}

}  // namespace hekla::test

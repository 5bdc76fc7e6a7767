#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "backend/execution/host_tensor.hpp"
#include "examples/host/engine.hpp"
#include "hekla/vulkan.h"
#include "hekla/vulkan.hpp"
#include "runtime/reference.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// A host's device, with all that Hekla wishes for or with nothing enabled.
struct Host {
  explicit Host(bool generous = true) {
    if (generous) wishes = device_wishes(engine.instance, engine.physical_device, Engine::api_version);
    engine.create_device(wishes.features.get(), wishes.extensions);
  }

  Device adopt() {
    return adopt_device({engine.instance, Engine::api_version, engine.physical_device, engine.device,
                         &engine.device_info, engine.queue_family, engine.queue, [this] { ++locks; },
                         [this] { ++unlocks; }});
  }

  Engine::Buffer holding(const Tensor& tensor, std::size_t offset = 0) {
    const Engine::Buffer buffer = engine.make_buffer(offset + tensor.bytes().size());
    std::ranges::copy(tensor.bytes(), buffer.bytes.subspan(offset).begin());
    return buffer;
  }

  /// Takes [height, width, channels] through a model, from an image of one format into one of another.
  Tensor filter(const Graph& graph, const Tensor& texels, VkFormat from, VkFormat to, const Tensor& like) {
    const auto extent_of = [](const Tensor& x) { return VkExtent2D(x.shape()[1], x.shape()[0]); };
    const HostImage source{engine.make_image(from, extent_of(texels)), from, extent_of(texels)};
    const HostImage target{engine.make_image(to, extent_of(like)), to, extent_of(like), VK_IMAGE_LAYOUT_UNDEFINED};
    Session session(Model::from_graph(graph), adopt());
    const DeviceRun run(session, {{"x", source}}, {{"y", target}});
    const Engine::Buffer result = engine.make_buffer(like.bytes().size());
    VkCommandBuffer commands = engine.begin();
    Engine::upload(commands, holding(texels), source.image, source.extent);
    run.record(commands);
    Engine::download(commands, target.image, result, target.extent);
    engine.submit(commands);
    engine.wait();
    return {like.type(), like.shape(), result.bytes};
  }

  std::atomic<int> complaints = 0;
  Engine engine{complaints};
  DeviceWishes wishes;
  int locks = 0;
  int unlocks = 0;
};

Graph identity(DataType type, const Shape& sizes) {
  std::vector<Dimension> shape;
  for (const std::int64_t size : sizes) shape.push_back({size});
  return {.inputs = {{"x", type, shape}},
          .outputs = {{"y", type}},
          .nodes = {{.op = "Identity", .version = 18, .inputs = {"x"}, .outputs = {"y"}}}};
}

Network lookup() {
  Network network;
  const std::string rows =
      network.add("Gather", {network.add(weight(random({9, 32}))), network.add(between(0, 9, {20}, DataType::int64))});
  network.add("Softmax", {network.add("MatMul", {rows, network.add(random({32, 16}))})});
  return network;
}

}  // namespace

TEST_CASE("on a host's device Hekla uses only what is enabled, and the host's lock", "[hosts]") {
  const bool generous = GENERATE(true, false);
  Host host(generous);
  const Network network = lookup();
  const Tensor wanted = run_reference(network.graph(), registry(), network.inputs())[0];
  {
    const Device device = host.adopt();
    CHECK(DeviceAccess::gpu(device)->capabilities.int64 == (generous && gpu().capabilities.int64));
    CHECK(device.info().cooperative_matrices == (generous && gpu().capabilities.half_matrix()));
    Session session(Model::from_graph(network.graph()), device, {.precision = Precision::fp16});
    check_close(session.run({{"given1", network.inputs()[0]}, {"given2", network.inputs()[1]}}).at("made2"), wanted,
                2e-2);
  }
  CHECK((host.locks > 0 && host.unlocks == host.locks));
  CHECK(host.complaints == 0);
}

TEST_CASE("a run between buffers converts floats, outlives its session and reports bad indices", "[hosts]") {
  Host host;
  const Network network = lookup();
  const Tensor wanted = run_reference(network.graph(), registry(), network.inputs())[0];
  const Engine::Buffer indices = host.holding(network.inputs()[0], 24);
  const Engine::Buffer result = host.engine.make_buffer(wanted.bytes().size() / 2);
  const Storage storage = GENERATE(Storage::buffer, Storage::image);
  DeviceRun run = [&] {
    Session session(Model::from_graph(network.graph()), host.adopt(), {.storage = storage});
    return DeviceRun(
        session, {{"given1", HostBuffer{indices.handle, 24, DataType::int64, {20}}}, {"given2", network.inputs()[1]}},
        {{"made2", HostBuffer{result.handle, 0, DataType::float16, wanted.shape()}}});
  }();
  for (int times = 0; times < 3; ++times) run.submit({}, {});
  host.engine.wait();
  CHECK_NOTHROW(run.check());
  check_close(convert({DataType::float16, wanted.shape(), result.bytes}, DataType::float32), wanted, 1e-3);

  indices.bytes[24] = std::byte{9};
  run.submit({}, {});
  host.engine.wait();
  CHECK_THROWS_WITH(run.check(), ContainsSubstring("out of range"));
  CHECK_NOTHROW(run.check());
  run.submit({}, {});
  CHECK(host.complaints == 0);
}

TEST_CASE("a run between buffers takes an optional input or leaves it out", "[hosts]") {
  Host host;
  Graph graph = identity(DataType::float32, {1});
  graph.optional_inputs = std::exchange(graph.inputs, {});
  graph.initializers["x"] = *values({1}, {2}).tensor;
  Session session(Model::from_graph(graph), host.adopt());
  const Engine::Buffer given = host.holding(*values({1}, {3}).tensor, 0);
  const Engine::Buffer result = host.engine.make_buffer(sizeof(float));
  const auto y = [&](const Resources& inputs) {
    DeviceRun run(session, inputs, {{"y", HostBuffer{result.handle, 0, DataType::float32, {1}}}});
    run.submit({}, {});
    host.engine.wait();
    return Tensor(DataType::float32, {1}, result.bytes).values<float>()[0];
  };
  CHECK(y({{"x", HostBuffer{given.handle, 0, DataType::float32, {1}}}}) == 3);
  CHECK(y({}) == 2);
}

TEST_CASE("images reach a model in its own form, and come back in theirs", "[hosts]") {
  Host host;
  const auto bytes = [](const Shape& shape, const std::vector<double>& all) {
    return *values(shape, all, DataType::uint8).tensor;
  };
  const auto check_filter = [&](const Graph& graph, const Tensor& texels, VkFormat from, VkFormat to,
                                const Tensor& wanted) {
    check_close(host.filter(graph, texels, from, to, wanted), wanted, 1e-3);
  };
  const Tensor pixels = bytes({1, 2, 4}, {0, 51, 102, 7, 255, 204, 153, 9});
  constexpr auto real = DataType::float32;
  check_filter(identity(real, {1, 3, -1, -1}), pixels, VK_FORMAT_B8G8R8A8_UNORM, VK_FORMAT_R32G32B32A32_SFLOAT,
               *values({1, 2, 4}, {0.4, 0.2, 0, 1, 0.6, 0.8, 1, 1}).tensor);
  check_filter(identity(DataType::uint8, {-1, -1, 4}), pixels, VK_FORMAT_R8G8B8A8_SRGB, VK_FORMAT_B8G8R8A8_UNORM,
               bytes({1, 2, 4}, {102, 51, 0, 7, 153, 204, 255, 9}));
  check_filter(identity(real, {-1, 4, -1, -1}), pixels, VK_FORMAT_B8G8R8A8_SRGB, VK_FORMAT_B8G8R8A8_UNORM, pixels);
  check_filter(identity(real, {1, 1, -1, -1}), *values({3, 1, 1}, {-1, 0.5, 2}, DataType::float16).tensor,
               VK_FORMAT_R16_SFLOAT, VK_FORMAT_B8G8R8A8_UNORM,
               bytes({3, 1, 4}, {0, 0, 0, 255, 128, 128, 128, 255, 255, 255, 255, 255}));
  CHECK(host.complaints == 0);
}

TEST_CASE("a run between resources refuses what it cannot do", "[hosts]") {
  Host host;
  const HostBuffer four{host.engine.make_buffer(16).handle, 0, DataType::float32, {4}};
  const auto refusal_with = [&](const std::string& op, const Resources& inputs, const Resources& outputs) {
    Session session(Model::from_graph(single_node(op, {}, {random({4})}).graph()), host.adopt());
    const DeviceRun run(session, inputs, outputs);
  };
  const Resources x{{"given0", four}};
  const Resources y{{"made0", four}};
  CHECK_THROWS_WITH(refusal_with("NonZero", x, y), ContainsSubstring("depends on data"));
  CHECK_THROWS_WITH(refusal_with("RandomUniformLike", x, y), ContainsSubstring("random numbers"));
  CHECK_THROWS_WITH(refusal_with("Neg", {}, y), ContainsSubstring("\"given0\" is missing"));
  CHECK_THROWS_WITH(refusal_with("Neg", x, {{"other", four}}), ContainsSubstring("no output \"other\""));
  CHECK_THROWS_WITH(refusal_with("ReduceSum", x, y), ContainsSubstring("has shape [1], and its buffer [4]"));
  CHECK_THROWS_WITH(refusal_with("IsNaN", x, y), ContainsSubstring("it is bool, and its buffer float32"));
  const HostImage from_undefined{.layout_before = VK_IMAGE_LAYOUT_UNDEFINED};
  CHECK_THROWS_WITH(refusal_with("Neg", {{"given0", from_undefined}}, y), ContainsSubstring("layout_before"));
  const HostImage to_undefined{.layout_after = VK_IMAGE_LAYOUT_UNDEFINED};
  CHECK_THROWS_WITH(refusal_with("Neg", x, {{"made0", to_undefined}}), ContainsSubstring("layout_after"));
}

TEST_CASE("the C API adopts a device and runs between buffers", "[hosts]") {
  std::atomic<int> complaints = 0;
  Engine engine(complaints);
  hekla_wishes* wishes = nullptr;
  REQUIRE(hekla_wishes_create(engine.instance, engine.physical_device, Engine::api_version, nullptr, &wishes) ==
          HEKLA_OK);
  std::size_t count = 0;
  const char* const* const extensions = hekla_wishes_extensions(wishes, &count);
  engine.create_device(hekla_wishes_features(wishes), {extensions, count});
  int locks = 0;
  const hekla_host_device host{sizeof host,
                               engine.instance,
                               Engine::api_version,
                               engine.queue_family,
                               engine.physical_device,
                               engine.device,
                               &engine.device_info,
                               engine.queue,
                               [](void* user) { ++*static_cast<int*>(user); },
                               nullptr,
                               &locks};
  hekla_device* device = nullptr;
  REQUIRE(hekla_device_adopt(&host, nullptr, &device) == HEKLA_OK);
  hekla_wishes_free(wishes);

  const std::int64_t one = 1;
  const hekla_tensor x{"x", HEKLA_FLOAT32, 1, &one};
  const hekla_tensor y{"y", HEKLA_FLOAT32, 1, &one};
  const hekla_node node{.size = sizeof node,
                        .op = "Neg",
                        .version = 18,
                        .inputs = &x.name,
                        .input_count = 1,
                        .outputs = &y.name,
                        .output_count = 1};
  hekla_graph* graph = nullptr;
  hekla_model* model = nullptr;
  hekla_session* session = nullptr;
  hekla_graph_create(&graph);
  hekla_graph_add_input(graph, &x);
  hekla_graph_add_output(graph, &y);
  hekla_graph_add_node(graph, &node);
  hekla_model_from_graph(graph, &model);
  REQUIRE(hekla_session_create(model, device, nullptr, &session) == HEKLA_OK);

  const Engine::Buffer buffer = engine.make_buffer(12);
  const std::span numbers(reinterpret_cast<float*>(buffer.bytes.data()), 3);
  numbers[0] = 3;
  const hekla_resource input{.size = sizeof input, .tensor = x, .buffer = buffer.handle};
  const hekla_resource output{.size = sizeof output, .tensor = y, .buffer = buffer.handle, .offset = 8};
  hekla_device_run* run = nullptr;
  struct Newer {
    hekla_resource known;
    std::int64_t added = 0;
  } newer{output};
  newer.known.size = sizeof newer;
  const std::array twice{newer, newer};
  CHECK(hekla_device_run_create(session, &input, 1, &twice[0].known, 2, &run) == HEKLA_FAILED);
  CHECK_THAT(hekla_last_error(), ContainsSubstring("is given twice"));
  REQUIRE(hekla_device_run_create(session, &input, 1, &output, 1, &run) == HEKLA_OK);
  const hekla_timeline_point done{engine.make_timeline(), 1};
  CHECK(hekla_device_run_submit(run, nullptr, 0, &done, 1) == HEKLA_OK);
  engine.wait();
  CHECK(numbers[2] == -3);

  numbers[0] = -5;
  VkCommandBuffer commands = engine.begin();
  CHECK(hekla_device_run_record(run, commands) == HEKLA_OK);
  engine.submit(commands, done.semaphore, 1);
  engine.wait();
  CHECK((numbers[2] == 5 && hekla_device_run_check(run) == HEKLA_OK && locks > 0));

  hekla_device_free(device);
  hekla_graph_free(graph);
  hekla_model_free(model);
  hekla_session_free(session);
  hekla_device_run_free(run);
  CHECK(complaints == 0);
}

}  // namespace hekla::test

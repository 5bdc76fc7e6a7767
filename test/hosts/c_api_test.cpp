#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <filesystem>
#include <map>
#include <random>

#include "backend/base/files.hpp"
#include "hekla/hekla.h"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

/// Calls a function whose last argument takes a new handle.
template <class Handle, class Function, class... Arguments>
Owned<Handle> made(void (*release)(Handle*), Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  const hekla_status status = function(arguments..., &handle);
  INFO(hekla_last_error());
  REQUIRE(status == HEKLA_OK);
  return {handle, release};
}

constexpr std::int64_t two = 2;
constexpr std::array ones{1.0F, 1.0F};

hekla_tensor pair_of(const char* name, const std::array<float, 2>& numbers) {
  return {name, HEKLA_FLOAT32, 1, &two, numbers.data()};
}

hekla_node node_of(const char* op, std::span<const char* const> inputs, const char* const& output,
                   std::span<const hekla_attribute> attributes = {}) {
  return {sizeof(hekla_node), nullptr,          nullptr, op, 18, inputs.data(), inputs.size(), &output, 1,
          attributes.data(),  attributes.size()};
}

/// next = sum + x * scale, and leaky = LeakyRelu(next).
Owned<hekla_model> running_sum() {
  const auto graph = made(hekla_graph_free, hekla_graph_create);
  const std::int64_t open = -1;
  const float alpha = 0.5;
  const std::array scales{1.0F, -2.0F};
  const std::array declared{hekla_tensor{"x", HEKLA_FLOAT32, 1, &open}, pair_of("sum", ones), pair_of("next", ones),
                            hekla_tensor{"leaky", HEKLA_FLOAT32, -1}, pair_of("scale", scales)};
  const auto add = [&](const hekla_node& node) { REQUIRE(hekla_graph_add_node(graph.get(), &node) == HEKLA_OK); };
  for (const int index : {0, 1}) {
    REQUIRE(hekla_graph_add_input(graph.get(), &declared.at(index)) == HEKLA_OK);
    REQUIRE(hekla_graph_add_output(graph.get(), &declared.at(2 + index)) == HEKLA_OK);
  }
  REQUIRE(hekla_graph_add_weight(graph.get(), &declared[4]) == HEKLA_OK);
  add(node_of("Mul", std::array{"x", "scale"}, "scaled"));
  add(node_of("Add", std::array{"sum", "scaled"}, "next"));
  add(node_of("LeakyRelu", std::array{"next"}, "leaky",
              std::array{hekla_attribute{"alpha", HEKLA_ATTRIBUTE_FLOAT, &alpha}}));
  return made(hekla_model_free, hekla_model_from_graph, graph.get());
}

std::pair<std::string, std::vector<float>> only_one(const Owned<hekla_tensors>& tensors) {
  std::size_t count = 0;
  const hekla_tensor& tensor = *hekla_tensors_list(tensors.get(), &count);
  REQUIRE(count == 1);
  const auto* const numbers = static_cast<const float*>(tensor.data);
  return {tensor.name, {numbers, numbers + tensor.shape[0]}};
}

}  // namespace

TEST_CASE("through the C API a clone has its own state, and a run gives the outputs that it is asked for", "[hosts]") {
  const auto device = made(hekla_device_free, hekla_device_open, nullptr, nullptr);
  auto session = made(hekla_session_free, hekla_session_create, running_sum().get(), device.get(), nullptr);
  const std::array inputs{pair_of("x", ones), pair_of("sum", ones)};
  const auto only = [&](const Owned<hekla_session>& own, std::size_t count, const char* name) {
    return only_one(made(hekla_tensors_free, hekla_session_run_for, own.get(), inputs.data(), count, &name, 1)).second;
  };
  CHECK(only(session, 2, "next") == std::vector{2.0F, -1.0F});
  REQUIRE(hekla_session_bind(session.get(), "next", &inputs[1]) == HEKLA_OK);
  CHECK(only(session, 1, "leaky") == std::vector{2.0F, -0.5F});
  const auto clone = made(hekla_session_free, hekla_session_clone, session.get());
  CHECK(only(session, 1, "leaky") == std::vector{3.0F, -1.5F});
  session.reset();
  CHECK(only(clone, 1, "leaky") == std::vector{2.0F, -0.5F});
  hekla_tensors* outputs = nullptr;
  CHECK(hekla_session_run_for(clone.get(), inputs.data(), 1, nullptr, 1, &outputs) == HEKLA_INVALID_ARGUMENT);
  CHECK_THAT(hekla_last_error(), ContainsSubstring("output_names is null"));
}

TEST_CASE("through the C API a session that plans for every run warns once", "[hosts]") {
  const auto graph = made(hekla_graph_free, hekla_graph_create);
  const std::int64_t one = 1;
  std::int64_t size = 0;
  const hekla_tensor shape{"shape", HEKLA_INT64, 1, &one, &size};
  const hekla_tensor zeros{"zeros", HEKLA_UNDEFINED, -1};
  const hekla_node node = node_of("ConstantOfShape", {&shape.name, 1}, zeros.name);
  REQUIRE(hekla_graph_add_input(graph.get(), &shape) == HEKLA_OK);
  REQUIRE(hekla_graph_add_output(graph.get(), &zeros) == HEKLA_OK);
  REQUIRE(hekla_graph_add_node(graph.get(), &node) == HEKLA_OK);
  using Messages = std::vector<std::string>;
  Messages messages;
  const hekla_session_options options{
      .size = sizeof options,
      .warning = [](void* context, const char* message) { static_cast<Messages*>(context)->emplace_back(message); },
      .warning_context = &messages};
  const auto session =
      made(hekla_session_free, hekla_session_create, made(hekla_model_free, hekla_model_from_graph, graph.get()).get(),
           made(hekla_device_free, hekla_device_open, nullptr, nullptr).get(), &options);
  for (size = 1; size < 20; ++size) made(hekla_tensors_free, hekla_session_run, session.get(), &shape, 1);
  REQUIRE(messages.size() == 1);
  CHECK_THAT(messages[0], ContainsSubstring("(ConstantOfShape)"));
}

TEST_CASE("a session's options limit its memory", "[hosts]") {
  const hekla_session_options options{.size = sizeof options, .memory_limit = 3};
  const auto session = made(hekla_session_free, hekla_session_create, running_sum().get(),
                            made(hekla_device_free, hekla_device_open, nullptr, nullptr).get(), &options);
  const std::array inputs{pair_of("x", ones), pair_of("sum", ones)};
  hekla_tensors* outputs = nullptr;
  CHECK(hekla_session_run(session.get(), inputs.data(), inputs.size(), &outputs) != HEKLA_OK);
  CHECK_THAT(hekla_last_error(), ContainsSubstring("the memory limit is 3 bytes"));
}

TEST_CASE("statistics fill a structure of any version", "[hosts]") {
  const auto device = made(hekla_device_free, hekla_device_open, nullptr, nullptr);
  const auto session = made(hekla_session_free, hekla_session_create, running_sum().get(), device.get(), nullptr);
  const std::array inputs{pair_of("x", ones), pair_of("sum", ones)};
  made(hekla_tensors_free, hekla_session_run, session.get(), inputs.data(), inputs.size());
  hekla_run_statistics statistics{.size = offsetof(hekla_run_statistics, plans), .plans = 99};
  REQUIRE(hekla_session_statistics(session.get(), &statistics) == HEKLA_OK);
  CHECK((statistics.submits == 1 && statistics.dispatches > 0 && statistics.plans == 99));
  statistics.size = sizeof statistics;
  REQUIRE(hekla_session_statistics(session.get(), &statistics) == HEKLA_OK);
  CHECK(statistics.plans == 1);
  statistics.size = 0;
  CHECK(hekla_session_statistics(session.get(), &statistics) == HEKLA_INVALID_ARGUMENT);
  CHECK_THAT(hekla_last_error(), ContainsSubstring("must be set to its sizeof"));
}

TEST_CASE("a forked child can free every handle, and is told to use spawn for anything else", "[hosts]") {
  auto device = made(hekla_device_free, hekla_device_open, nullptr, nullptr);
  auto session = made(hekla_session_free, hekla_session_create, running_sum().get(), device.get(), nullptr);
  const std::array inputs{pair_of("x", ones), pair_of("sum", ones)};
  auto run = made(hekla_run_free, hekla_session_start, session.get(), inputs.data(), inputs.size());
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const auto is_told = [](hekla_status status) {
      return status == HEKLA_FAILED && std::string_view(hekla_last_error()).find("spawn") != std::string_view::npos;
    };
    hekla_tensors* outputs = nullptr;
    hekla_device* another = nullptr;
    const bool told = is_told(hekla_run_wait(run.get(), &outputs)) &&
                      is_told(hekla_session_run(session.get(), inputs.data(), inputs.size(), &outputs)) &&
                      is_told(hekla_device_open(nullptr, nullptr, &another));
    run.reset();
    session.reset();
    device.reset();
    _exit(told ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  const auto outputs = made(hekla_tensors_free, hekla_run_wait, run.get());
  CHECK(static_cast<const float*>(hekla_tensors_list(outputs.get(), nullptr)->data)[0] == 2);
}

TEST_CASE("through the C API a graph is built, saved, loaded and run with state", "[hosts]") {
  const auto path = std::filesystem::temp_directory_path() / ("hekla-" + std::to_string(std::random_device{}()));
  REQUIRE(hekla_model_save(running_sum().get(), path.c_str()) == HEKLA_OK);
  const MappedFile file = map_file(path);
  auto model = made(hekla_model_free, hekla_model_load_bytes, file.bytes.data(), file.bytes.size());
  std::size_t count = 0;
  const auto mapped = made(hekla_model_free, hekla_model_load, path.c_str());
  CHECK(hekla_model_outputs(mapped.get(), &count)[1].rank == -1);
  std::filesystem::remove(path);
  const hekla_tensor& x = hekla_model_inputs(model.get(), &count)[0];
  CHECK((count == 2 && x.name == std::string("x") && x.rank == 1 && x.shape[0] == -1));

  const hekla_device_options weakest{.size = sizeof weakest, .limits = HEKLA_LIMITS_MINIMUM};
  auto session = made(hekla_session_free, hekla_session_create, model.get(),
                      made(hekla_device_free, hekla_device_open, nullptr, &weakest).get(), nullptr);
  model.reset();
  const hekla_tensor initial = pair_of("sum", ones);
  const hekla_tensor input = pair_of("x", ones);
  REQUIRE(hekla_session_bind(session.get(), "next", &initial) == HEKLA_OK);
  using Named = std::pair<std::string, std::vector<float>>;
  CHECK(only_one(made(hekla_tensors_free, hekla_session_run, session.get(), &input, 1)) == Named{"leaky", {2, -0.5}});
  CHECK(only_one(made(hekla_tensors_free, hekla_session_run, session.get(), &input, 1)) == Named{"leaky", {3, -1.5}});
  CHECK(only_one(made(hekla_tensors_free, hekla_session_state, session.get())) == Named{"sum", {3, -3}});
  REQUIRE(hekla_session_reset_state(session.get()) == HEKLA_OK);

  const auto run = made(hekla_run_free, hekla_session_start, session.get(), &input, 1);
  session.reset();
  CHECK(only_one(made(hekla_tensors_free, hekla_run_wait, run.get())) == Named{"leaky", {2, -0.5}});
  CHECK(hekla_run_is_ready(run.get()) != 0);
}

TEST_CASE("the C API says whether a node is supported", "[hosts]") {
  const auto status_of = [](const hekla_node& node) { return hekla_node_check(&node); };
  const std::array inputs{"x", "pads"};
  CHECK(status_of(node_of("Pad", inputs, "y", std::array{hekla_attribute{"mode", HEKLA_ATTRIBUTE_STRING, "edge"}})) ==
        HEKLA_OK);
  const std::int64_t string_type = 8;
  CHECK(status_of(node_of("Cast", inputs, "y", std::array{hekla_attribute{"to", HEKLA_ATTRIBUTE_INT, &string_type}})) ==
        HEKLA_UNSUPPORTED);
  CHECK(status_of(node_of("Unheard", inputs, "y")) == HEKLA_UNSUPPORTED);
  CHECK_THAT(hekla_last_error(), ContainsSubstring("Unheard is not supported"));
  CHECK(status_of(node_of("Pad", inputs, "y", std::array{hekla_attribute{"mode", 99, "edge"}})) ==
        HEKLA_INVALID_ARGUMENT);
}

TEST_CASE("the C API tells an unsupported model from other failures", "[hosts]") {
  const auto graph = made(hekla_graph_free, hekla_graph_create);
  const std::array inputs{"x"};
  const char* const output = "y";
  const hekla_node node = node_of("Unheard", inputs, output);
  const hekla_tensor x = pair_of("x", ones);
  const hekla_tensor y = pair_of("y", ones);
  hekla_graph_add_input(graph.get(), &x);
  hekla_graph_add_output(graph.get(), &y);
  hekla_graph_add_node(graph.get(), &node);
  const auto model = made(hekla_model_free, hekla_model_from_graph, graph.get());
  const auto device = made(hekla_device_free, hekla_device_open, "reference", nullptr);
  hekla_session* session = nullptr;
  CHECK(hekla_session_create(model.get(), device.get(), nullptr, &session) == HEKLA_UNSUPPORTED);
}

TEST_CASE("options of an older or a newer size are understood", "[hosts]") {
  struct Newer {
    hekla_device_options known;
    std::int64_t added;
  } options{{.size = sizeof options, .limits = 7}, 0};
  const auto open = [&] {
    hekla_device* device = nullptr;
    const hekla_status status = hekla_device_open("reference", &options.known, &device);
    hekla_device_free(device);
    return status;
  };
  CHECK(open() == HEKLA_INVALID_ARGUMENT);
  options.known.size = sizeof options.known.size;
  CHECK(open() == HEKLA_OK);
  options.known = {.size = sizeof options};
  CHECK(open() == HEKLA_OK);
  options.added = 1;
  CHECK(open() == HEKLA_INVALID_ARGUMENT);
  options.known.size = 0;
  CHECK(open() == HEKLA_INVALID_ARGUMENT);
}

TEST_CASE("a bad call of the C API gives a status, a message and no handle", "[hosts]") {
  const auto model = running_sum();
  hekla_model* other = model.get();
  CHECK(hekla_model_load("absent.hekla", &other) == HEKLA_FAILED);
  CHECK_THAT(hekla_last_error(), ContainsSubstring("absent.hekla"));
  CHECK(other == nullptr);
  CHECK(hekla_model_load(nullptr, &other) == HEKLA_INVALID_ARGUMENT);
  CHECK(hekla_model_load_bytes("short", 5, &other) == HEKLA_FAILED);
  CHECK(hekla_graph_create(nullptr) == HEKLA_INVALID_ARGUMENT);
  CHECK(hekla_model_inputs(nullptr, nullptr) == nullptr);

  const auto device = made(hekla_device_free, hekla_device_open, "reference", nullptr);
  CHECK(hekla_device_name(device.get()) == std::string("reference"));
  const auto session = made(hekla_session_free, hekla_session_create, model.get(), device.get(), nullptr);
  const std::array<std::int64_t, 2> huge{std::int64_t{1} << 40, std::int64_t{1} << 40};
  const std::int64_t negative = -2;
  const std::map<std::string, hekla_tensor> refused{
      {"8 is not a data type", hekla_tensor{"x", 8, 1, &two, ones.data()}},
      {"type cannot be 257", hekla_tensor{"x", 257, 1, &two, ones.data()}},
      {"data is null", hekla_tensor{"x", HEKLA_FLOAT32, 1, &two}},
      {"shape is null", hekla_tensor{"x", HEKLA_FLOAT32, 1, nullptr, ones.data()}},
      {"too many elements", hekla_tensor{"x", HEKLA_FLOAT32, 2, huge.data(), ones.data()}},
      {"negative size", hekla_tensor{"x", HEKLA_FLOAT32, 1, &negative, ones.data()}},
      {"name is null", pair_of(nullptr, ones)},
      {"is given twice", pair_of("sum", ones)}};
  for (const auto& [cause, x] : refused) {
    const std::array inputs{x, pair_of("sum", ones)};
    hekla_tensors* outputs = nullptr;
    CHECK(hekla_session_run(session.get(), inputs.data(), inputs.size(), &outputs) != HEKLA_OK);
    CHECK_THAT(hekla_last_error(), ContainsSubstring(cause));
    CHECK(outputs == nullptr);
  }
}

}  // namespace hekla::test

// Compiles a model's plans on the best device and prints what its driver says of each kernel, as JSON. It runs none of
// them, and so works on a DRM shim. The one argument is JSON too: see scripts/drivers/__main__.py.
#include <iostream>
#include <nlohmann/json.hpp>

#include "backend/vulkan/statistics.hpp"
#include "generation/step_planner.hpp"
#include "hekla/onnx.hpp"
#include "ops/builtin.hpp"
#include "runtime/compiled_model.hpp"

namespace hekla {
namespace {

using Json = nlohmann::json;

Json row_of(const Dispatch& dispatch, const vulkan::Pipeline& pipeline) {
  const vulkan::PipelineStatistics statistics = statistics_of(pipeline);
  const auto count = [](std::optional<std::uint64_t> number) { return number ? Json(*number) : Json(); };
  return {{"label", dispatch.label},
          {"shader", dispatch.shader.name},
          {"arithmetic", dispatch.arithmetic},
          {"workgroups", std::uint64_t{dispatch.workgroups[0]} * dispatch.workgroups[1]},
          {"matrices", statistics.uses_matrices},
          {"registers", count(statistics.registers)},
          {"spills", count(statistics.spills)},
          {"statistics", statistics.reported}};
}

void add_model(const Json& request, const Gpu& gpu, Precision precision, Json& rows) {
  const Model model = load_onnx(request.at("model").get<std::string>());
  const Graph& graph = *ModelAccess::graph(model);
  const Registry registry = builtin_registry();
  Program program;
  for (const TensorInfo& input : graph.inputs) {
    const auto sizes = request.at("shapes").at(input.name).get<std::vector<std::int64_t>>();
    program.add_input(input.type, Shape(sizes.begin(), sizes.end()));
  }
  program.outputs = lower(graph, program.inputs, registry, program);
  const Plan plan = make_plan(program, registry, {.capabilities = gpu.capabilities, .precision = precision});
  std::vector<const Dispatch*> dispatches;
  std::vector<const vulkan::Shader*> shaders;
  for (const Dispatch& dispatch : plan.encoding.dispatches) {
    if (dispatch.arithmetic == 0 && request.at("only_matmuls").get<bool>()) continue;
    dispatches.push_back(&dispatch);
    shaders.push_back(&dispatch.shader);
  }
  const auto pipelines = gpu.pipelines->get(shaders, {});
  for (std::size_t index = 0; index < shaders.size(); ++index)
    rows.push_back(row_of(*dispatches[index], *pipelines[index]));
}

/// Each step is so many tokens of so many sequences, which then have a given length.
void add_decoder(const Json& request, const Gpu& gpu, Precision precision, Json& rows) {
  const Model model = load_decoder(request.at("model").get<std::string>());
  const GeneratorOptions options{.precision = precision};
  StepPlanner planner(*ModelAccess::graph(model), gpu, options);
  for (const auto [sequences, tokens, length] : request.at("steps").get<std::vector<std::array<std::int64_t, 3>>>()) {
    const StepKind kind{.batch = batch_range(sequences),
                        .tokens = chunk_range(tokens),
                        .longest = length_range(length),
                        .pool_rows = sequences * length_range(length)};
    const auto executable = planner.plan(kind, {.batch = sequences, .tokens = tokens}, [] {});
    for (std::size_t index = 0; const Dispatch& dispatch : executable->plan().encoding.dispatches)
      rows.push_back(row_of(dispatch, *executable->pipeline(index++)));
  }
}

Json compile_plans(const Json& request) {
  const Device device = Device::open();
  Gpu gpu = DeviceAccess::gpu(device).value();
  Capabilities& capabilities = gpu.capabilities;
  Json report{{"device", device.info().name},
              {"subgroup_size", capabilities.subgroup_size},
              {"probed", capabilities.fragments.has_value()},
              {"kernels", Json::array()}};
  report["cores"] = capabilities.compute_units = request.value("cores", capabilities.compute_units);
  if (const Json& given = request.at("layouts"); !given.is_null()) {
    const auto layout = [&](const char* name) { return FragmentLayout{given.at(name).at(0), given.at(name).at(1)}; };
    capabilities.fragments = {layout("left"), layout("right"), layout("accumulator"), given.at("swapped")};
  }
  gpu.pipelines->capture_statistics();
  const Precision precision = request.at("precision") == "fp16" ? Precision::fp16 : Precision::fp32;
  (request.contains("steps") ? add_decoder : add_model)(request, gpu, precision, report["kernels"]);
  return report;
}

}  // namespace
}  // namespace hekla

int main(int count, char** words) {
  try {
    std::cout << hekla::compile_plans(hekla::Json::parse(std::span(words, count).back())) << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

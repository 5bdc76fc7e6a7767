#include "runtime/self_test.hpp"

#include <set>
#include <sstream>

#include "backend/execution/host_tensor.hpp"
#include "backend/plan/lowering.hpp"
#include "runtime/reference.hpp"

namespace hekla {
namespace {

// What is noted as faulty in place of a shader's name. The staged kernels that use these features share their shaders
// with the scalar tier, which must stay usable.
constexpr std::string_view all_matrices = "cooperative matrices";
constexpr std::string_view byte_matrices = "cooperative matrices of int8";
constexpr std::string_view dot_products = "dot products of int8";

std::string faults_key(const DeviceInfo& device) { return "faulty kernels, " + device.name + ", " + device.driver; }

std::vector<std::string> stored_faults(const vulkan::DiskCache& cache, const DeviceInfo& device) {
  const std::vector<std::byte> bytes = cache.read(vulkan::DiskCache::Kind::devices, faults_key(device));
  std::istringstream lines(std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  std::vector<std::string> kernels;
  for (std::string line; std::getline(lines, line);) kernels.push_back(line);
  return kernels;
}

/// A case on a device that is tuned to take one variant.
struct VariantTrial {
  std::size_t index = 0;
  Gpu gpu;
  SelfTestResult result;
};

Plan plan_case(const SelfTestCase& given, const Registry& registry, const Capabilities& capabilities) {
  Program program;
  for (const Tensor& input : given.inputs) program.add_input(input.type(), input.shape());
  program.outputs = lower(given.graph, program.inputs, registry, program);
  return make_plan(program, registry, {.capabilities = capabilities, .precision = given.precision});
}

/// Splitting K or the keys is the same code for every tile, so each kernel is tried with one split.
void add_trials(std::size_t index, const SelfTestCase& given, const Registry& registry, Gpu gpu,
                std::vector<VariantTrial>& trials) {
  gpu.capabilities.tuning = std::make_shared<const Tuning>();
  gpu.capabilities.lists_all_variants = given.all_variants;
  const std::vector<Choice> choices = plan_case(given, registry, gpu.capabilities).encoding.choices;
  if (choices.empty() || !given.varies) {
    trials.push_back({index, gpu, {.name = given.name}});
    return;
  }
  std::set<std::string> seen;
  for (const std::string& variant : choices[0].variants) {
    const bool splits = variant.find("split") != std::string::npos;
    if (!seen.insert(splits ? variant.substr(0, variant.find(' ')) : variant).second) continue;
    gpu.capabilities.tuning = std::make_shared<const Tuning>(Tuning{{choices[0].task, variant}});
    trials.push_back({index, gpu, {.name = given.name, .variant = variant}});
  }
}

/// What fails for want of memory says nothing about a kernel. Returns false if the device is lost.
bool note_failure(SelfTestResult& result, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.cause() == Cause::out_of_memory) throw;
    result.failure = error.what();
    return error.cause() != Cause::device_lost;
  }
  return true;
}

void compile_trial(const SelfTestCase& given, const Registry& registry, VariantTrial& trial) {
  const Encoding encoding = plan_case(given, registry, trial.gpu.capabilities).encoding;
  std::span<const Dispatch> tested = encoding.dispatches;
  if (!trial.result.variant.empty()) tested = tested.subspan(encoding.choices[0].first, 1);
  for (const Dispatch& dispatch : tested) trial.result.kernels.push_back(dispatch.shader.name);
  const std::string& variant = trial.result.variant;
  if (variant.starts_with("cooperative"))
    trial.result.kernels = {std::string(variant.starts_with("cooperative int8") ? byte_matrices : all_matrices)};
  if (variant.starts_with("scalar int8") && trial.gpu.capabilities.dot_products)
    trial.result.kernels = {std::string(dot_products)};
  std::vector<const vulkan::Shader*> shaders;
  shaders.reserve(encoding.dispatches.size());
  for (const Dispatch& dispatch : encoding.dispatches) shaders.push_back(&dispatch.shader);
  note_failure(trial.result, [&] { trial.gpu.pipelines->get(shaders, {}); });
}

/// Each element must be within the tolerance of itself and of the typical element.
void compare_elements(const Tensor& made, const Tensor& wanted, Precision precision) {
  const double tolerance = precision == Precision::fp16 ? 1e-2 : 1e-4;
  const Reals x = reals_of(made);
  const Reals y = reals_of(wanted);
  const double typical = std::sqrt(y.square().mean());
  const Eigen::Index right = ((x - y).abs() <= (is_float(wanted.type()) ? tolerance : 0) * (y.abs() + typical)).count();
  if (right < y.size()) fail("{} of {} elements are wrong", y.size() - right, y.size());
}

/// Of a failed case's kernels, those that have passed in another case are not to blame, unless all have.
void narrow_blame(std::vector<SelfTestResult>& results) {
  std::set<std::string> passed;
  for (const SelfTestResult& result : results) {
    if (result.failure.empty()) passed.insert(result.kernels.begin(), result.kernels.end());
  }
  const auto has_passed = [&](const std::string& kernel) { return passed.contains(kernel); };
  for (SelfTestResult& result : results) {
    if (!std::ranges::all_of(result.kernels, has_passed)) std::erase_if(result.kernels, has_passed);
  }
}

}  // namespace

std::vector<SelfTestResult> run_self_test(std::span<const SelfTestCase> cases, const Registry& registry, Gpu gpu,
                                          const Progress& progress) {
  gpu.capabilities.faulty_kernels.clear();
  std::vector<VariantTrial> trials;
  for (std::size_t index = 0; index < cases.size(); ++index) add_trials(index, cases[index], registry, gpu, trials);
  for_each_in_parallel(
      trials.size(), [&](std::size_t own) { compile_trial(cases[trials[own].index], registry, trials[own]); },
      "compiling kernels", progress);
  std::vector<Tensor> wanted(cases.size());
  for_each_in_parallel(cases.size(), [&](std::size_t index) {
    wanted[index] = run_reference(cases[index].graph, registry, cases[index].inputs).at(0);
  });

  // One at a time, so that it is known which has lost the device.
  std::vector<SelfTestResult> results;
  for (VariantTrial& trial : trials) {
    if (progress) progress("checking kernels", results.size(), trials.size());
    const SelfTestCase& given = cases[trial.index];
    SelfTestResult& result = results.emplace_back(std::move(trial.result));
    const auto check = [&] {
      Context context(given.graph, registry, trial.gpu, {.precision = given.precision});
      compare_elements(context.run(given.inputs).at(0), wanted[trial.index], given.precision);
    };
    if (result.failure.empty() && !note_failure(result, check)) break;
  }
  narrow_blame(results);
  return results;
}

std::vector<std::string> store_faulty_kernels(const vulkan::DiskCache& cache, const DeviceInfo& device,
                                              std::span<const SelfTestResult> results) {
  std::vector<std::string> earlier = stored_faults(cache, device);
  std::set kernels(earlier.begin(), earlier.end());
  for (const SelfTestResult& result : results) {
    if (!result.failure.empty()) kernels.insert(result.kernels.begin(), result.kernels.end());
  }
  if (kernels.size() == earlier.size()) return earlier;
  std::string text;
  for (const std::string& kernel : kernels) text.append(kernel).append("\n");
  cache.write(vulkan::DiskCache::Kind::devices, faults_key(device), std::as_bytes(std::span(text)));
  std::vector<std::string> stored = stored_faults(cache, device);
  if (stored.size() < kernels.size())
    fail("cannot note the faulty kernels in the cache folder; HEKLA_CACHE_DIR can name another");
  return stored;
}

void avoid_faulty_kernels(const vulkan::DiskCache& cache, const DeviceInfo& device, Capabilities& capabilities) {
  capabilities.faulty_kernels = stored_faults(cache, device);
  if (!capabilities.trusts(all_matrices)) capabilities.matrices.clear();
  if (!capabilities.trusts(byte_matrices)) capabilities.drop_byte_matrices();
  if (!capabilities.trusts(dot_products)) capabilities.dot_products = false;
}

}  // namespace hekla

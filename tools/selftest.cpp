#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "ops/builtin.hpp"
#include "runtime/peak_rates.hpp"
#include "tools/phrases.hpp"
#include "tools/selftest_cases.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {
namespace {

nlohmann::ordered_json describe_capabilities(const Capabilities& device) {
  const std::optional<MatrixShape> matrix = device.half_matrix();
  return {{"cores", device.compute_units},
          {"thread_registers", device.registers.thread},
          {"subgroup_size", device.subgroup_size},
          {"invocations", device.invocations},
          {"shared_bytes", device.shared_bytes},
          {"storage_buffers", device.storage_buffers},
          {"storage_range", device.storage_range},
          {"storage8", device.storage8},
          {"storage16", device.storage16},
          {"float16", device.float16},
          {"int64", device.int64},
          {"float64", device.float64},
          {"matrix", matrix ? formatted("{}x{}x{}", matrix->m, matrix->n, matrix->k) : ""},
          {"matrix_layout_known", device.fragments.has_value()}};
}

/// A device without timestamps still gets its report.
nlohmann::ordered_json describe_rates(const Gpu& gpu) {
  try {
    const PeakRates rates = measure_peak_rates(gpu);
    std::cout << formatted("{:.1f} GB/s; {:.3f} TFLOP/s on scalars and {:.3f} on cooperative matrices\n",
                           rates.bytes / 1e9, rates.scalar_operations / 1e12, rates.matrix_operations / 1e12);
    return {{"gbps", rates.bytes / 1e9},
            {"scalar_tflops", rates.scalar_operations / 1e12},
            {"matrix_tflops", rates.matrix_operations / 1e12}};
  } catch (const Error& error) {
    std::cout << "no rates were measured: " << error.what() << '\n';
    return {{"failure", error.what()}};
  }
}

}  // namespace

void selftest(const SessionArguments& session, const SelftestArguments& arguments) {
  const Device device = session.open_device();
  const std::optional<Gpu>& gpu = DeviceAccess::gpu(device);
  if (!gpu) fail("this command needs a Vulkan device, not the reference");
  std::vector<SelfTestCase> cases = selftest_cases(gpu->capabilities);
  std::erase_if(cases, [&](const SelfTestCase& own) { return own.name.find(arguments.only) == std::string::npos; });
  if (cases.empty()) fail("no case has \"{}\" in its name", arguments.only);
  PendingFile file(arguments.output);

  std::cout << formatted("{}, driver {}\n", device_phrase(device.info()), device.info().driver) << std::flush;
  // At once: a GPU that is left idle while kernels compile lowers its clock.
  const nlohmann::ordered_json rates = describe_rates(*gpu);
  ProgressLine progress;
  const std::vector<SelfTestResult> results = run_self_test(cases, builtin_registry(), *gpu, progress.callback());
  progress.erase();
  nlohmann::ordered_json checks;
  std::size_t failures = 0;
  for (const auto& [name, variant, kernels, failure] : results) {
    checks.push_back({{"case", name}, {"variant", variant}, {"kernels", kernels}, {"failure", failure}});
    if (failure.empty()) continue;
    std::cout << formatted("FAILED {}{}: {}\n", name, variant.empty() ? "" : " (" + variant + ")", failure);
    ++failures;
  }
  const nlohmann::ordered_json report{{"hekla", arguments.version},
                                      {"device", device.info().name},
                                      {"driver", device.info().driver},
                                      {"capabilities", describe_capabilities(gpu->capabilities)},
                                      {"rates", rates},
                                      {"faulty_earlier", gpu->capabilities.faulty_kernels},
                                      {"checks", checks}};
  const std::string text = report.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n';
  file.write(std::as_bytes(std::span(text)));
  file.commit();
  std::cout << formatted("{} of {} variants are right; the report is {}\n", results.size() - failures, results.size(),
                         utf8(arguments.output));
  for (const std::string& kernel : store_faulty_kernels(vulkan::DiskCache(), device.info(), results))
    std::cout << formatted("not used on this driver, until `hekla cache --clear`: {}\n", kernel);
  if (failures > 0) fail("the device has failed; please attach the report to a bug");
}

}  // namespace hekla::tools

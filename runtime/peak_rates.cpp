#include "runtime/peak_rates.hpp"

#include <algorithm>
#include <cstring>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/shader_library.hpp"
#include "backend/vulkan/commands.hpp"

namespace hekla {
namespace {

/// What the three `shaders/peak_*.comp` do in each workgroup.
namespace peak {
constexpr std::uint32_t threads = 128;
constexpr std::uint32_t rounds = 512;
constexpr double matmuls_a_round = 8;
constexpr double multiplications_a_round = 64;
constexpr std::uint64_t copied_bytes = 8192;

/// So many workgroups copy 128 MiB, which every device can bind and which is more than its caches hold.
constexpr std::uint32_t most_workgroups = 16384;
constexpr double enough_seconds = 0.005;
constexpr int repeats = 5;
}  // namespace peak

/// Runs more and more workgroups of a shader, so that a slow device is soon done and a fast one is filled.
double workgroups_a_second(const Gpu& gpu, const std::vector<vulkan::Bound>& buffers, vulkan::Shader shader) {
  shader.key = shader.name;
  shader.source = [name = shader.name] { return shader_text(name); };
  const auto pipeline = gpu.pipelines->get(std::array<const vulkan::Shader*, 1>{&shader}, {})[0];
  for (std::uint32_t workgroups = 4;; workgroups *= 4) {
    vulkan::Commands commands(gpu.device, 2);
    const std::size_t dispatch = commands.prepare(pipeline, buffers, {}, {workgroups, 1, 1}, shader.name);
    commands.timestamp();
    commands.record(dispatch);
    commands.timestamp();
    double best = std::numeric_limits<double>::infinity();
    for (int repeat = 0; repeat < peak::repeats; ++repeat) {
      commands.run();
      const std::vector<double> times = commands.timestamps();
      if (times.empty()) fail("{} has no timestamps", gpu.device.info().name);
      best = std::min(best, times.back());
    }
    if (best >= peak::enough_seconds || workgroups == peak::most_workgroups) return workgroups / best;
  }
}

}  // namespace

PeakRates measure_peak_rates(const Gpu& gpu) {
  std::vector<vulkan::Bound> buffers;
  vulkan::Commands clearing(gpu.device);
  for (const std::uint32_t binding : {0U, 1U}) {
    const std::uint64_t bytes = peak::most_workgroups * peak::copied_bytes;
    buffers.push_back(
        {.place = {0, binding}, .range = allocate(gpu.device, bytes, vulkan::Memory::device, "peak rates")});
    clearing.clear(buffers.back().range);
  }
  clearing.run();

  PeakRates rates;
  rates.bytes = 2 * peak::copied_bytes * workgroups_a_second(gpu, buffers, {.name = "peak_copy.comp"});
  rates.scalar_operations =
      2 * peak::multiplications_a_round * peak::rounds * peak::threads *
      workgroups_a_second(gpu, buffers, {.name = "peak_scalars.comp", .constants = {{0, peak::rounds}}});
  const Capabilities& capabilities = gpu.device.capabilities();
  if (const std::optional<MatrixShape> shape = capabilities.half_matrix()) {
    const vulkan::Shader shader{.name = "peak_matrices.comp",
                                .constants = {{0, peak::rounds}, {1, shape->m}, {2, shape->n}, {3, shape->k}},
                                .full_subgroups = true};
    const double matmuls = peak::matmuls_a_round * peak::rounds * peak::threads / capabilities.subgroup_size;
    rates.matrix_operations = 2 * matmuls * shape->m * shape->n * shape->k * workgroups_a_second(gpu, buffers, shader);
  }
  return rates;
}

double PeakRates::least_seconds(double arithmetic, double traffic, bool on_matrices) const {
  return std::max(arithmetic / std::max(on_matrices ? matrix_operations : 0, scalar_operations), traffic / bytes);
}

PeakRates peak_rates(const Gpu& gpu) {
  const vulkan::DiskCache cache;
  const DeviceInfo& device = gpu.device.info();
  const std::string key = formatted("peak rates {:d}, {}, {}", device.cooperative_matrices, device.name, device.driver);
  PeakRates rates;
  if (const auto stored = cache.read(vulkan::DiskCache::Kind::devices, key); stored.size() == sizeof rates) {
    std::memcpy(&rates, stored.data(), sizeof rates);
    return rates;
  }
  rates = measure_peak_rates(gpu);
  cache.write(vulkan::DiskCache::Kind::devices, key, std::as_bytes(std::span(&rates, 1)));
  return rates;
}

}  // namespace hekla

#include "runtime/fragment_probe.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "backend/base/formatted.hpp"
#include "backend/execution/shader_library.hpp"
#include "backend/vulkan/commands.hpp"
#include "ops/matmul/fragments.hpp"

namespace hekla {
namespace {

// Primes that are neither near a side nor near each other, so that no two rows or columns of an operand are alike.
constexpr std::uint32_t left_period = 23;
constexpr std::uint32_t right_period = 37;

using Lengths = std::array<std::uint32_t, 4>;

std::size_t report_bytes(std::uint32_t lanes) { return sizeof(Lengths) * (1 + lanes * most_lane_elements); }

/// What each lane holds of one matrix.
struct Held {
  std::span<const float> elements;
  std::uint32_t lanes = 0;
  std::uint32_t length = 0;

  [[nodiscard]] float at(std::uint32_t lane, std::uint32_t element) const {
    return elements[lane * most_lane_elements + element];
  }
  /// Whether each is what `wanted` gives for its position in the layout.
  [[nodiscard]] bool follow(const FragmentLayout& layout, const auto& wanted) const {
    for (std::uint32_t index = 0; index < lanes * length; ++index) {
      const std::uint32_t position = position_of(layout, index / length, index % length);
      if (at(index / length, index % length) != static_cast<float>(wanted(position))) return false;
    }
    return true;
  }
};

std::optional<FragmentLayout> layout_of(const Held& held, std::uint32_t rows, std::uint32_t columns) {
  // Kernels pass a lane's accumulators on four at a time.
  if (!std::has_single_bit(held.length) || held.length < 4 || held.length > most_lane_elements) return std::nullopt;
  std::uint32_t missing = (rows - 1) * fragment_pitch + columns - 1;
  const auto take = [&](float position) {
    const std::uint32_t bit = position >= 0 && position < 256 ? static_cast<std::uint32_t>(position) : 0;
    if (!std::has_single_bit(bit) || (missing & bit) == 0) return 0U;
    missing -= bit;
    return bit;
  };
  FragmentLayout layout;
  for (std::uint32_t element = 1; element < held.length; element *= 2)
    layout.element_bits.push_back(take(held.at(0, element)));
  for (std::uint32_t lane = 1; lane < held.lanes; lane *= 2) layout.lane_bits.push_back(take(held.at(lane, 0)));
  const bool linear =
      missing == 0 && std::ranges::count(layout.element_bits, 0) == 0 && held.follow(layout, std::identity());
  return linear ? std::optional(layout) : std::nullopt;
}

std::string probe_source(const MatrixShape& shape, std::uint32_t lanes) {
  return formatted(
             "#version 460\n#extension GL_GOOGLE_cpp_style_line_directive : require\n#define FRAGMENT_M {}\n"
             "#define FRAGMENT_N {}\n#define FRAGMENT_K {}\n#define THREADS {}\n#define MOST_ELEMENTS {}\n"
             "#define LEFT_PERIOD {}\n#define RIGHT_PERIOD {}\n",
             shape.m, shape.n, shape.k, lanes, most_lane_elements, left_period, right_period) +
         shader_text("fragment_probe.comp");
}

std::vector<std::byte> run_probe(const Gpu& gpu, const std::string& source) {
  const vulkan::Shader shader{
      .name = "fragment_probe.comp", .key = source, .source = [&] { return source; }, .full_subgroups = true};
  const vulkan::Range report =
      allocate(gpu.device, report_bytes(gpu.capabilities.subgroup_size), vulkan::Memory::host, "fragment layouts");
  std::ranges::fill(report.mapped(), std::byte{0});
  vulkan::Commands commands(gpu.device);
  const auto pipeline = gpu.pipelines->get(std::array{&shader}, {})[0];
  commands.record(commands.prepare(pipeline, {{.range = report}}, {}, {1, 1, 1}, shader.name));
  commands.run();
  return {report.mapped().begin(), report.mapped().end()};
}

}  // namespace

std::optional<FragmentLayouts> read_fragment_report(std::span<const std::byte> report, const MatrixShape& shape,
                                                    std::uint32_t lanes) {
  if (report.size() != report_bytes(lanes)) return std::nullopt;
  Lengths lengths{};
  std::vector<float> elements(lengths.size() * lanes * most_lane_elements);
  std::memcpy(lengths.data(), report.data(), sizeof lengths);
  std::memcpy(elements.data(), report.subspan(sizeof lengths).data(), std::span(elements).size_bytes());
  const auto held = [&](std::size_t matrix) {
    return Held{std::span(elements).subspan(matrix * lanes * most_lane_elements), lanes, lengths.at(matrix)};
  };
  const std::optional<FragmentLayout> left = layout_of(held(0), shape.m, shape.k);
  const std::optional<FragmentLayout> right = layout_of(held(1), shape.n, shape.k);
  const std::optional<FragmentLayout> accumulators = layout_of(held(2), shape.m, shape.n);
  if (!left || !right || !accumulators || std::ranges::count(accumulators->lane_bits, 0) > 0) return std::nullopt;

  const auto product = [&](std::uint32_t position) {
    std::uint32_t sum = position;
    for (std::uint32_t k = 0; k < shape.k; ++k) {
      sum += (position / fragment_pitch * fragment_pitch + k) % left_period *
             ((position % fragment_pitch * fragment_pitch + k) % right_period);
    }
    return sum;
  };
  if (lengths[3] != lengths[2] || !held(3).follow(*accumulators, product)) return std::nullopt;
  const auto along_row =
      std::ranges::count_if(accumulators->element_bits, [](auto bit) { return bit < fragment_pitch; });
  return FragmentLayouts{*left, *right, *accumulators, 2 * along_row < std::ssize(accumulators->element_bits)};
}

std::optional<FragmentLayouts> probe_fragments(const Gpu& gpu) {
  const std::optional<MatrixShape> shape = gpu.capabilities.half_matrix();
  if (!shape) return std::nullopt;
  const std::string source = probe_source(*shape, gpu.capabilities.subgroup_size);
  const std::string key = formatted("{}, {}\n{}", gpu.device.info().name, gpu.device.info().driver, source);
  const vulkan::DiskCache cache;
  std::vector<std::byte> report = cache.read(vulkan::DiskCache::Kind::devices, key);
  if (report.empty()) {
    report = run_probe(gpu, source);
    gpu.pipelines->drop();
    cache.write(vulkan::DiskCache::Kind::devices, key, report);
  }
  return read_fragment_report(report, *shape, gpu.capabilities.subgroup_size);
}

}  // namespace hekla

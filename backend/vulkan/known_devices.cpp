#include "backend/vulkan/known_devices.hpp"

#include <algorithm>
#include <array>

namespace hekla::vulkan {
namespace {

namespace vendors {
constexpr std::uint32_t amd = 0x1002;
constexpr std::uint32_t apple = 0x106B;
constexpr std::uint32_t arm = 0x13B5;
constexpr std::uint32_t google = 0x1AE0;
constexpr std::uint32_t intel = 0x8086;
constexpr std::uint32_t mesa = 0x10005;
constexpr std::uint32_t nvidia = 0x10DE;
constexpr std::uint32_t qualcomm = 0x5143;
}  // namespace vendors

constexpr std::uint32_t nvk_driver = 24;  // VK_DRIVER_ID_MESA_NVK

// Paths are those of Mesa 26.1. No source gives `reserved` or `scarce`: `./dev drivers` shows whether they hold.

// A compute unit has at least 1024 registers of 64 lanes, and a wave at most 256 (src/amd/common/ac_gpu_info.c).
constexpr Registers radeon{.core = 65536, .thread = 256, .reserved = 40};
// A hardware thread has 128 registers, each as wide as the least subgroup (src/intel/compiler/brw/brw_reg.h). A core
// has 16 units of 7 or 8 such threads, or from Xe2 on half as many that are twice as wide (src/intel/dev).
constexpr Registers xe{.core = 114688, .thread = 128, .reserved = 16, .scarce = true};

constexpr KnownDevice intel(std::string_view name, std::uint32_t first, std::uint32_t last, std::uint32_t cores,
                            std::uint32_t least_subgroup = 0) {
  return {.name = name,
          .vendor = vendors::intel,
          .first_model = first,
          .last_model = last,
          .least_subgroup = least_subgroup,
          .cores = cores,
          .registers = xe,
          .prefers_least_subgroups = true};
}

constexpr auto known_devices = std::to_array<KnownDevice>({
    // The defaults are an H100's, to which the estimates were fitted. VK_NV_shader_sm_builtins counts the cores.
    {.name = "NVK", .vendor = vendors::nvidia, .driver = nvk_driver, .registers = {.reserved = 56}},
    {.name = "NVIDIA", .vendor = vendors::nvidia, .fills_cores = false},

    // VK_AMD_shader_core_properties2 counts the cores. Matrix cores and mixed dot products both came with RDNA3
    // (src/amd/vulkan/radv_physical_device.c), but AMD's own drivers offer matrices on any chip (llama.cpp's
    // ggml_vk_khr_cooperative_matrix_support).
    {.name = "AMD from RDNA3 on", .vendor = vendors::amd, .mixed_dot_products = true, .registers = radeon},
    {.name = "AMD before RDNA3", .vendor = vendors::amd, .registers = radeon, .emulates_matrices = true},

    // No extension counts the cores. The models of each chip are from include/pci_ids/iris_pci_ids.h, and the cores are
    // those of its largest card in llama.cpp's ggml_vk_intel_shader_core_count. Integrated ones are taken to have 8.
    intel("Intel Arc A370M", 0x5693, 0x5695, 8),
    intel("Intel Arc A570M", 0x5696, 0x5697, 16),
    intel("Intel Arc A380", 0x56A5, 0x56B1, 8),
    intel("Intel Arc Pro A60", 0x56B2, 0x56B3, 16),
    intel("Intel Arc A380E", 0x56BA, 0x56BD, 8),
    intel("Intel Arc A770", 0x5690, 0x56C2, 32),
    intel("Intel Arc B580", 0xE202, 0xE216, 20),
    intel("Intel Arc Pro B70", 0xE220, 0xE223, 32),
    intel("Intel Arrow Lake H", 0x7D51, 0x7D51, 8),
    intel("Intel Arrow Lake H", 0x7DD1, 0x7DD1, 8),
    // Subgroups of 8 went with Xe2 (src/intel/vulkan/anv_physical_device.c).
    intel("Intel from Xe2 on", 0, 0xFFFF, 8, 16),
    // The rest lack `has_systolic`, and Iris Xe has 6 cores (src/intel/dev/intel_device_info.c).
    {.name = "Intel without XMX",
     .vendor = vendors::intel,
     .cores = 6,
     .registers = xe,
     .prefers_least_subgroups = true,
     .emulates_matrices = true},

    // An Adreno 740 has 6 cores, each with 96 vectors of four registers for 128 lanes
    // (src/freedreno/common/freedreno_devices.py), of which a thread gets at most 48 (src/freedreno/ir3/ir3_ra.h).
    {.name = "Adreno", .vendor = vendors::qualcomm, .cores = 6, .registers = {49152, 192, 40}},
    // VK_ARM_shader_core_builtins counts the cores. The registers are from src/panfrost/compiler/bifrost/compiler.h.
    {.name = "Mali", .vendor = vendors::arm, .cores = 8, .registers = {.thread = 64}},
    // 384 threads of 256 half registers (src/asahi/compiler/agx_performance.c).
    {.name = "Apple", .vendor = vendors::apple, .registers = {49152, 128, 16, true}},

    // Found by running the tests.
    {.name = "lavapipe", .vendor = vendors::mesa, .last_model = 0, .fills_cores = false, .largest_sound_subgroup = 8},
    {.name = "SwiftShader",
     .vendor = vendors::google,
     .fills_cores = false,
     .packs_infinity = false,
     .exp_keeps_nan = false,
     .bears_unrolling = false},
    {.name = "unknown"},
});

}  // namespace

const KnownDevice& known_device(const DeviceIdentity& identity) {
  return *std::ranges::find_if(known_devices, [&](const KnownDevice& row) {
    return (row.vendor == 0 || row.vendor == identity.vendor) && identity.model >= row.first_model &&
           identity.model <= row.last_model && identity.subgroups.least >= row.least_subgroup &&
           (identity.mixed_dot_products || !row.mixed_dot_products) &&
           (row.driver == 0 || row.driver == identity.driver);
  });
}

Subgroups subgroups_for(const DeviceIdentity& identity) {
  const SubgroupOffer& offer = identity.subgroups;
  if (!offer.full_with_shuffles) return {};
  if (offer.can_be_required) return {known_device(identity).prefers_least_subgroups ? offer.least : offer.usual};
  return {offer.usual, offer.least == offer.most ? SubgroupControl::only_size : SubgroupControl::old_spirv};
}

}  // namespace hekla::vulkan

#include "test/ops/variants.hpp"

#include <catch2/catch_test_macros.hpp>

#include "backend/vulkan/known_devices.hpp"
#include "ops/attention/blockings.hpp"
#include "ops/matmul/register_tiles.hpp"

namespace hekla::test {
namespace {

Capabilities h100() {
  using enum DataType;
  return {
      .invocations = 1024,
      .shared_bytes = 49152,
      .push_constant_bytes = 256,
      .storage_buffers = 64,
      .storage_range = 0xFFFFFFFF,
      .subgroup_size = 32,
      .storage16 = true,
      .float16 = true,
      .int64 = true,
      .matrices = {{16, 8, 8}, {16, 16, 32, int8, int8, int32}, {16, 16, 16}, {16, 16, 16, float16, float16, float16}},
      .fragments = nvidia_fragments(),
      .compute_units = 132,
      .unrolls = true};
}

/// An H100's limits, with what the table knows of another device.
Capabilities known_as(const vulkan::DeviceIdentity& identity, const MatrixShape& matrix, std::uint32_t cores) {
  Capabilities capabilities = h100();
  capabilities.subgroup_size = subgroups_for(identity).size;
  capabilities.matrices = {matrix};
  capabilities.fragments.reset();
  capabilities.compute_units = cores;
  capabilities.registers = known_device(identity).registers;
  capabilities.fills_cores = known_device(identity).fills_cores;
  return capabilities;
}

/// What an H100 would run for a node on inputs of two shapes.
std::string variant_for(const std::string& op, const Attributes& attributes, const Shape& left, const Shape& right,
                        DataType type = DataType::float16) {
  static const std::vector<std::byte> zeros(std::size_t{1} << 25);
  const auto input = [&](const Shape& shape) {
    return Input{Tensor(type, shape, std::span(zeros).first(element_count(shape) * size_of(type)))};
  };
  const Plan plan = plan_of(single_node(op, attributes, {input(left), input(right)}), {.capabilities = h100()});
  for (const Dispatch& dispatch : plan.encoding.dispatches) {
    const std::size_t start = dispatch.label.rfind('(') + 1;
    if (dispatch.arithmetic > 0) return dispatch.label.substr(start, dispatch.label.size() - start - 1);
  }
  return {};
}

std::string matmul_variant(std::int64_t m, std::int64_t n, std::int64_t k, DataType type = DataType::float16) {
  return variant_for("Gemm", {{"transB", 1}}, {m, k}, {n, k}, type);
}

}  // namespace

TEST_CASE("the matrix for halves is chosen by its types, then by its size", "[plan]") {
  Capabilities capabilities = h100();
  CHECK(capabilities.half_matrix() == MatrixShape{16, 16, 16});
  capabilities.matrices.resize(2);
  CHECK(capabilities.half_matrix() == MatrixShape{16, 8, 8});
  capabilities.matrices.erase(capabilities.matrices.begin());
  CHECK_FALSE(hekla::Tier::of(capabilities, true).cooperative);
}

TEST_CASE("the estimates choose the known variants for an H100", "[plan]") {
  CHECK(matmul_variant(1, 1000, 2048) == "gemv");
  CHECK(matmul_variant(1, 8, 8) == "gemv");
  CHECK(matmul_variant(128, 768, 768) == "registers 32x32x768 by 1x1x8");
  CHECK(matmul_variant(128, 384, 1536) == "registers 16x32x1536 by 1x1x16");
  CHECK(matmul_variant(4096, 4096, 4096) == "registers 256x64x64 by 4x1x1, right staged");
  CHECK(matmul_variant(128, 1280, 11520).find("split-K") != std::string::npos);
  CHECK(matmul_variant(128, 768, 767) == "cooperative 32x32x256 by 2x2x2");
  CHECK(matmul_variant(3136, 256, 64, DataType::float32) == "scalar 64x64x32 by 8x16x1");

  const auto depthwise = [](std::int64_t images, std::int64_t side) {
    return variant_for("Conv", {{"group", 32}}, {images, 32, 114, 114}, {32, 1, side, side});
  };
  CHECK(depthwise(1, 3) == "strips of 1");
  CHECK(depthwise(32, 3) == "strips of 4");
  CHECK(depthwise(1, 9) == "grouped strips of 2");
}

TEST_CASE("an H100's registers hold every tile of a matmul, and so decide nothing", "[plan]") {
  Capabilities real = h100();
  real.lists_all_variants = true;
  Capabilities boundless = real;
  boundless.registers.reserved = -1000;
  const Fragments matrices = Fragments::of(real).value();
  for (const std::int64_t k : {8, 200, 16384}) {
    const MatmulSize size{1, 512, 512, k};
    for (const hekla::Tier& tier : {hekla::Tier(), matrices.tier()})
      CHECK(other_tiles(size, real, tier) == other_tiles(size, boundless, tier));
    const MatmulWorkload work{1, 512, 512, k};
    CHECK(register_tiles_for(work, matrices, real).size() == register_tiles_for(work, matrices, boundless).size());
  }
}

TEST_CASE("on other GPUs a tile fits the registers, and a large matmul has work for every core", "[plan]") {
  const Capabilities radeon = known_as({0x1002, 0x744C, {64, 32, 64, true, true}, true}, {16, 16, 16}, 96);
  const Capabilities arc = known_as({0x8086, 0x56A0, {32, 8, 32, true, true}}, {8, 8, 16}, 32);
  const Capabilities battlemage = known_as({0x8086, 0xE20B, {32, 16, 32, true, true}}, {8, 16, 16}, 20);
  const Capabilities mali = known_as({0x13B5, 1, {16, 16, 16, true, true}}, {4, 4, 4}, 10);
  for (const Capabilities& device : {radeon, arc, battlemage, mali}) {
    for (const bool halves : {false, true}) {
      for (const std::int64_t m : {128, 300, 512, 4096}) {
        const MatmulSize size{1, m, 2048, 4096};
        const Tile tile = usual_tile(size, device, hekla::Tier::of(device, halves));
        CAPTURE(device.compute_units, m, tile.name());
        CHECK(tile.held_words(device.registers) < device.registers.thread);
        CHECK(tile.workgroups(size).upper_bound() >= std::int64_t{device.compute_units});
        CHECK(std::min(tile.size().m, tile.size().n) >= 16);
      }
      CHECK_FALSE(blockings_for({8, 4, 1, 4096, 128, 128}, device, halves).empty());
    }
  }
}

TEST_CASE("halves go to an H100's tensor cores at every size, and one row to the GEMV", "[plan]") {
  for (const std::int64_t m : {1, 2, 17, 300, 5000, 33600, 401408}) {
    for (const std::int64_t n : {1, 3, 16, 24, 96, 1000}) {
      for (const std::int64_t k : {1, 16, 24, 147, 3000}) {
        if (m * k > 1 << 24) continue;
        CAPTURE(m, n, k);
        const std::string_view tier = k % 8 == 0 ? "registers" : "cooperative";
        CHECK(matmul_variant(m, n, k).starts_with(m == 1 ? "gemv" : tier));
      }
    }
  }
}

}  // namespace hekla::test

#include "backend/vulkan/statistics.hpp"

#include <catch2/catch_test_macros.hpp>

namespace hekla::vulkan {

TEST_CASE("registers and spills are found under each driver's names") {
  const PipelineStatistics amd = interpret_statistics({{"SGPRs", 108}, {"VGPRs", 96}, {"Spilled VGPRs", 3}}, {});
  CHECK(amd.registers == 96);
  CHECK(amd.spills == 3);
  CHECK(amd.reported.size() == 3);

  const PipelineStatistics silent = interpret_statistics({{"Instructions", 500}}, {});
  CHECK(!silent.registers);
  CHECK(!silent.spills);
}

TEST_CASE("spills on NVIDIA are the shared memory beyond the declared, and the local memory") {
  Interface interface;
  interface.workgroup = {128, 1, 1};
  interface.shared_bytes = 4096;
  const auto spills = [&](double shared, double local) {
    constexpr double high_word = 0x1p36;
    const DriverStatistics reported{
        {"Register Count", 255}, {"Shared Memory Size", shared}, {"Local Memory Size", high_word + local}};
    return interpret_statistics(reported, interface).spills;
  };
  CHECK(spills(4096, 0) == 0);
  CHECK(spills(0, 0) == 0);
  CHECK(spills(4096 + 128 * 4 * 5, 0) == 5);
  CHECK(spills(4096 + 128 * 4 * 5, 8) == 7);
}

}  // namespace hekla::vulkan

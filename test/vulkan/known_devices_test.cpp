#include "backend/vulkan/known_devices.hpp"

#include <catch2/catch_test_macros.hpp>

#include "backend/vulkan/memory_types.hpp"

namespace hekla::test {
namespace {

using vulkan::DeviceIdentity;
using vulkan::SubgroupControl;
using vulkan::Subgroups;
using vulkan::subgroups_for;

DeviceIdentity intel_model(std::uint32_t model, std::uint32_t least_subgroup) {
  return {0x8086, model, {32, least_subgroup, 32, true, true}, true};
}

}  // namespace

TEST_CASE("NVIDIA's driver is taken at its word, with the registers that the estimates were fitted to", "[plan]") {
  const DeviceIdentity h100{0x10DE, 0x2330, {32, 32, 32, true, true}, true, 4};
  const vulkan::KnownDevice& known = known_device(h100);
  CHECK(subgroups_for(h100) == Subgroups{32, SubgroupControl::required});
  CHECK((known.registers.core == 65536 && known.registers.thread == 255 && known.registers.reserved == 19));
  CHECK_FALSE((known.emulates_matrices || known.fills_cores || known.registers.scarce));
  CHECK(known.largest_sound_subgroup >= 32);
}

TEST_CASE("emulated matrices are told from real ones", "[plan]") {
  const auto emulates = [](const DeviceIdentity& identity) { return known_device(identity).emulates_matrices; };
  CHECK(emulates({0x1002, 0x73BF, {64, 32, 64, true, true}, false}));       // Radeon RX 6800
  CHECK_FALSE(emulates({0x1002, 0x744C, {64, 32, 64, true, true}, true}));  // RX 7900
  CHECK(emulates(intel_model(0x9A49, 8)));                                  // Iris Xe
  CHECK(emulates(intel_model(0x7D55, 8)));                                  // Meteor Lake
  CHECK_FALSE(emulates(intel_model(0x7D51, 8)));                            // Arrow Lake H
  CHECK_FALSE(emulates(intel_model(0x56A0, 8)));                            // Arc A770
  CHECK_FALSE(emulates(intel_model(0x64A0, 16)));                           // Lunar Lake
  CHECK_FALSE(emulates({.vendor = 0x1234}));
}

TEST_CASE("Intel's devices have their cores and their least subgroups", "[plan]") {
  CHECK(known_device(intel_model(0x56A0, 8)).cores == 32);
  CHECK(known_device(intel_model(0x56A5, 8)).cores == 8);
  CHECK(known_device(intel_model(0xE20B, 16)).cores == 20);
  CHECK(subgroups_for(intel_model(0x9A49, 8)).size == 8);
  CHECK(subgroups_for(intel_model(0xE20B, 16)).size == 16);
}

TEST_CASE("full subgroups are used where their size cannot be required", "[plan]") {
  CHECK(subgroups_for({0x10DE, 0x2204, {32, 32, 32, true, false}}) == Subgroups{32, SubgroupControl::only_size});
  CHECK(subgroups_for({0x106B, 1, {32, 4, 32, true, false}}) == Subgroups{32, SubgroupControl::old_spirv});
  // Not the least size, which only a requirement gets.
  CHECK(subgroups_for({0x8086, 0x9A49, {32, 8, 32, true, false}}) == Subgroups{32, SubgroupControl::old_spirv});
  CHECK(subgroups_for({0x5143, 1, {64}}).size == 0);
}

TEST_CASE("coherence is given up only for a cache that cannot be had with it", "[plan]") {
  using Types = std::vector<vulkan::MappableType>;
  CHECK_FALSE(caches_only_incoherently(Types{{false, true}, {true, true}, {false, true}}));  // NVIDIA
  CHECK_FALSE(caches_only_incoherently(Types{{false, true}, {true, false}, {true, true}}));
  CHECK_FALSE(caches_only_incoherently(Types{{false, true}}));
  CHECK(caches_only_incoherently(Types{{false, true}, {true, false}}));
}

}  // namespace hekla::test

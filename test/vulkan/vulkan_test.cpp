#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fstream>
#include <random>

#include "backend/base/formatted.hpp"
#include "backend/vulkan/commands.hpp"
#include "backend/vulkan/compiler.hpp"
#include "test/harness.hpp"

namespace hekla::test {
namespace {

using Catch::Matchers::ContainsSubstring;

vulkan::Shader increment() {
  const char* const text = R"(#version 460
                       layout(binding = 0) readonly buffer From { uint before; };
                       layout(binding = 1) buffer To { uint after; };
                       layout(push_constant) uniform Parameters { uint step; };
                       void main() { after = before + step; })";
  return {.name = "increment", .key = text, .source = [text] { return text; }};
}

std::uint32_t add_twice(vulkan::Pipelines& pipelines, bool barrier) {
  const vulkan::Shader shader = increment();
  const auto pipeline = pipelines.get(std::array{&shader}, {})[0];
  std::array<vulkan::Range, 3> numbers;
  for (vulkan::Range& number : numbers) number = allocate(gpu().device, 4, vulkan::Memory::host, "a number");
  std::ranges::fill(numbers[0].mapped(), std::byte{0});
  vulkan::Commands commands(gpu().device);
  commands.record(
      commands.prepare(pipeline, {{{0, 0}, numbers[0]}, {{0, 1}, numbers[1]}}, std::array{2U}, {1, 1, 1}, "add two"));
  if (barrier) commands.barrier();
  commands.record(
      commands.prepare(pipeline, {{{0, 0}, numbers[1]}, {{0, 1}, numbers[2]}}, std::array{3U}, {1, 1, 1}, "add three"));
  commands.run();
  return std::to_integer<std::uint32_t>(numbers[2].mapped()[0]);
}

}  // namespace

TEST_CASE("validation reports a missing barrier, with the names of what it concerns", "[vulkan]") {
  CHECK(add_twice(*gpu().pipelines, true) == 5);
  CHECK_THROWS_WITH(add_twice(*gpu().pipelines, false),
                    ContainsSubstring("hazard") && ContainsSubstring("a number") && ContainsSubstring("add two"));
}

TEST_CASE("bad shaders are refused with the cause", "[vulkan]") {
  using vulkan::Target;
  CHECK_THROWS_WITH(compile_shader("#version 460\nvoid main() { nowhere(); }", Target::vulkan11),
                    ContainsSubstring("nowhere"));
  std::vector<std::uint32_t> spirv = compile_shader(increment().source(), Target::vulkan11);
  CHECK_NOTHROW(validate_shader(spirv, Target::vulkan11));
  spirv.pop_back();
  CHECK_THROWS_WITH(validate_shader(spirv, Target::vulkan11), ContainsSubstring("not valid SPIR-V"));
}

TEST_CASE("the caches on disk are reused, and damage costs only time", "[vulkan]") {
  namespace fs = std::filesystem;
  const fs::path folder = fs::temp_directory_path() / formatted("hekla-cache-{}", std::random_device{}());
  const auto run = [&] {
    vulkan::Pipelines pipelines(gpu().device, vulkan::DiskCache(folder));
    CHECK(add_twice(pipelines, true) == 5);
  };
  run();
  const std::vector<fs::path> entries(fs::directory_iterator(folder), {});
  // The shader's SPIR-V, and the driver's pipelines.
  REQUIRE(entries.size() == 2);

  const auto long_ago = fs::last_write_time(entries[0]) - std::chrono::hours(1);
  for (const fs::path& entry : entries) fs::last_write_time(entry, long_ago);
  run();
  CHECK(std::ranges::count(entries, long_ago, [](const fs::path& entry) { return fs::last_write_time(entry); }) >= 1);

  for (const fs::path& entry : entries) std::fstream(entry).seekp(24) << "damage";
  run();
  for (const fs::path& entry : entries) fs::resize_file(entry, 5);
  run();

  // Whole, and under this driver's key, but another's.
  const DeviceInfo& info = gpu().device.info();
  const std::vector<std::uint32_t> foreign{32, 1, 0x1234, 0x5678, 1, 2, 3, 4, 0xFFFFFFFF, 0xFFFFFFFF};
  vulkan::DiskCache(folder).write(vulkan::DiskCache::Kind::pipelines, info.name + ", " + info.driver,
                                  std::as_bytes(std::span(foreign)));
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 2);
  run();
  fs::remove_all(folder);
}

}  // namespace hekla::test

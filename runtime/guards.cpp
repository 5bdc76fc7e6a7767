#include "runtime/guards.hpp"

#include <algorithm>
#include <limits>

#include "backend/vulkan/commands.hpp"

namespace hekla {
namespace {

constexpr std::byte poison{0xFF};

void check_untouched(std::span<const std::byte> bytes, std::string_view name) {
  const auto stray = std::ranges::find_if(bytes, [](std::byte found) { return found != poison; });
  if (stray != bytes.end()) fail("a kernel wrote outside its tensors, at byte {} of {}", stray - bytes.begin(), name);
}

}  // namespace

Guards::Guards(const vulkan::Device& device, const Plan& plan, const Places& places, const Area& area)
    : device_(device),
      plan_(plan),
      arena_(places.arena.part(0, plan.arena_bytes)),
      mirror_(allocate(device, plan.arena_bytes, vulkan::Memory::host, "mirror of the arena")),
      area_(area),
      results_(places.results.mapped().first(area.bytes)) {
  std::ranges::fill(results_, poison);
  std::ranges::fill(mirror_.mapped(), poison);
  vulkan::Commands commands(device_);
  commands.copy(mirror_, arena_);
  for (const auto& image : places.images) commands.fill(image, std::numeric_limits<float>::quiet_NaN());
  commands.run();
}

void Guards::check() const {
  vulkan::Commands commands(device_);
  commands.copy(arena_, mirror_);
  commands.run();
  const std::span<std::byte> seen = mirror_.mapped();
  for (const auto& [tensor, offset] : plan_.arena_offsets) {
    std::ranges::fill(seen.subspan(offset, plan_.encoding.tensors[tensor].bytes()), poison);
  }
  check_untouched(seen, "the arena");
  std::vector<std::byte> results(results_.begin(), results_.end());
  for (const auto& [tensor, transfer] : area_.tensors) {
    std::ranges::fill(std::span(results).subspan(transfer.offset, transfer.size), poison);
  }
  check_untouched(results, "the results");
}

}  // namespace hekla

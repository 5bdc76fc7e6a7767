#include "backend/session/guards.hpp"

#include <algorithm>

#include "backend/vulkan/commands.hpp"

namespace hekla {
namespace {

constexpr std::byte poison{0xFF};

void check_untouched(std::span<const std::byte> bytes, std::string_view name) {
  const auto stray = std::ranges::find_if(bytes, [](std::byte found) { return found != poison; });
  if (stray != bytes.end()) fail("a kernel wrote outside its tensors, at byte {} of {}", stray - bytes.begin(), name);
}

}  // namespace

Guards::Guards(const vulkan::Device& device, const Plan& plan, const vulkan::Range& arena, const Area& area,
               const vulkan::Range& results)
    : device_(device),
      plan_(plan),
      arena_(arena.part(0, plan.arena_bytes)),
      mirror_(allocate(device, plan.arena_bytes, vulkan::Memory::host)),
      area_(area),
      results_(results.mapped().first(area.bytes)) {
  std::ranges::fill(results_, poison);
  std::ranges::fill(mirror_.mapped(), poison);
  copy(mirror_, arena_);
}

void Guards::check() const {
  copy(arena_, mirror_);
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

void Guards::copy(const vulkan::Range& from, const vulkan::Range& to) const {
  vulkan::Commands commands(device_);
  commands.copy(from, to);
  commands.run();
}

}  // namespace hekla

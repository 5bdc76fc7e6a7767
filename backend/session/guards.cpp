#include "backend/session/guards.hpp"

#include <algorithm>

#include "backend/vulkan/commands.hpp"

namespace hekla {
namespace {

constexpr std::byte poison{0xFF};

}  // namespace

Guards::Guards(const vulkan::Device& device, const Plan& plan, const vulkan::Range& arena)
    : device_(device),
      plan_(plan),
      arena_(arena.part(0, plan.arena_bytes)),
      mirror_(allocate(device, plan.arena_bytes, vulkan::Memory::host)) {
  std::ranges::fill(mirror_.mapped(), poison);
  copy(mirror_, arena_);
}

void Guards::check() const {
  copy(arena_, mirror_);
  const std::span<std::byte> seen = mirror_.mapped();
  for (const auto& [tensor, offset] : plan_.arena_offsets) {
    std::ranges::fill(seen.subspan(offset, plan_.encoding.tensors[tensor].bytes()), poison);
  }
  const auto stray = std::ranges::find_if(seen, [](std::byte found) { return found != poison; });
  if (stray != seen.end()) fail("a kernel wrote outside its tensors, at byte {} of the arena", stray - seen.begin());
}

void Guards::copy(const vulkan::Range& from, const vulkan::Range& to) const {
  vulkan::Commands commands(device_);
  commands.copy(from, to);
  commands.run();
}

}  // namespace hekla

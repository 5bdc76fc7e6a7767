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
    : device_(device), plan_(plan), area_(area), results_(places.results.mapped().first(area.bytes)) {
  std::ranges::fill(results_, poison);
  vulkan::Commands commands(device_);
  for (const std::uint64_t size : plan.arena_buffers) {
    const Mirrored& added = arena_.emplace_back(places.arena[arena_.size()].part(0, size),
                                                allocate(device, size, vulkan::Memory::host, "mirror of the arena"));
    std::ranges::fill(added.mirror.mapped(), poison);
    commands.copy(added.mirror, added.buffer);
  }
  for (const auto& image : places.images) commands.fill(image, std::numeric_limits<float>::quiet_NaN());
  commands.run();
}

void Guards::check() const {
  vulkan::Commands commands(device_);
  for (const auto& [buffer, mirror] : arena_) commands.copy(buffer, mirror);
  commands.run();
  for (const auto& [tensor, place] : plan_.arena_places) {
    const std::span<std::byte> seen = arena_[place.buffer].mirror.mapped();
    std::ranges::fill(seen.subspan(place.offset, plan_.encoding.tensors[tensor].bytes()), poison);
  }
  for (const Mirrored& part : arena_) check_untouched(part.mirror.mapped(), "the arena");
  std::vector<std::byte> results(results_.begin(), results_.end());
  for (const auto& [tensor, transfer] : area_.tensors) {
    std::ranges::fill(std::span(results).subspan(transfer.offset, transfer.size), poison);
  }
  check_untouched(results, "the results");
}

}  // namespace hekla

#include "backend/session/workspace.hpp"

#include <algorithm>
#include <ranges>

namespace hekla {
namespace {

constexpr std::uint64_t least_lent_bytes = 16 << 10;

}  // namespace

bool Places::use(const vulkan::Buffer& buffer) const {
  const auto in_it = [&](const vulkan::Range& range) { return range.buffer.get() == &buffer; };
  const auto holds_state = [&](const StatePlace& place) { return in_it(place.read) || in_it(place.written); };
  return std::ranges::any_of(state, holds_state) || in_it(arena) || in_it(nearby) || in_it(staged) || in_it(results) ||
         std::ranges::any_of(std::views::values(given), in_it);
}

std::shared_ptr<const vulkan::Range> Workspace::map(std::uint64_t bytes) {
  drop_unused_mappings();
  auto handle = std::make_shared<const vulkan::Range>(allocate(device_, bytes, vulkan::Memory::host));
  mappings_.push_back({.range = *handle, .handle = handle});
  return handle;
}

std::optional<vulkan::Range> Workspace::find_mapped(std::span<const std::byte> bytes) const {
  const auto address = [](const std::byte* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  for (const Mapping& mapping : mappings_) {
    const std::uint64_t offset = address(bytes.data()) - address(mapping.range.mapped().data());
    if (offset < mapping.range.size && bytes.size() <= mapping.range.size - offset) {
      return mapping.range.part(offset, bytes.size());
    }
  }
  return std::nullopt;
}

void Workspace::drop_unused_mappings() {
  std::erase_if(mappings_, [&](const Mapping& mapping) {
    const bool unused = mapping.handle.expired();
    if (unused) retire_(*mapping.range.buffer);
    return unused;
  });
}

const vulkan::Range& Workspace::grow(vulkan::Range& range, std::uint64_t bytes, vulkan::Memory memory) {
  if (range.buffer && range.size >= bytes) return range;
  // With some room to spare, or a sequence of rising lengths would allocate at every step.
  bytes = std::max(bytes, range.size + range.size / 8);
  if (range.buffer) retire_(*range.buffer);
  range = {};
  return range = allocate(device_, bytes, memory);
}

void Workspace::reserve(std::uint64_t arena_bytes, const Transfers& transfers, Places& places) {
  drop_unused_mappings();
  const auto needs_staging = [&](TensorId tensor) { return !places.given.contains(tensor); };
  places.arena = grow(arena_, arena_bytes, vulkan::Memory::device);
  places.nearby = grow(nearby_, transfers.nearby.bytes, vulkan::Memory::parameters);
  if (std::ranges::any_of(std::views::keys(transfers.staged.tensors), needs_staging)) {
    places.staged = grow(staged_, transfers.staged.bytes, vulkan::Memory::host);
  }
  if (!places.results.buffer) places.results = grow(results_, transfers.results.bytes, vulkan::Memory::host);
}

std::shared_ptr<const void> Workspace::lend(const Transfers& transfers, Places& places) {
  if (transfers.results.bytes < least_lent_bytes) return nullptr;
  for (Loan& loan : loans_) {
    if (*loan.out) continue;
    places.results = grow(loan.range, transfers.results.bytes, vulkan::Memory::host);
    *loan.out = true;
    return {loan.range.buffer.get(), [loan](const void* /*buffer*/) { *loan.out = false; }};
  }
  return nullptr;
}

}  // namespace hekla

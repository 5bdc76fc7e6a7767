#include "runtime/workspace.hpp"

#include <algorithm>
#include <ranges>

namespace hekla {
namespace {

constexpr std::uint64_t least_lent_bytes = 16 << 10;
// Up to this size, one core writes across the bus in less time than it and the device need for a copy each.
constexpr std::uint64_t most_bytes_staged_nearby = 2 << 20;

// With some room to spare, or a sequence of rising lengths would allocate at every step.
std::uint64_t grown(std::uint64_t held, std::uint64_t wanted) {
  return held >= wanted ? held : std::max(wanted, held + held / 8);
}

PooledImage grown(const PooledImage& held, const PooledImage& wanted) {
  return {wanted.storage, std::max(held.width, wanted.width), std::max(held.height, wanted.height)};
}

}  // namespace

bool is_worth_lending(std::uint64_t bytes, std::uint64_t buffer_bytes, std::size_t count) {
  constexpr std::uint64_t most_below_average = 4;
  return bytes >= least_lent_bytes && bytes * most_below_average >= buffer_bytes / count;
}

bool Places::use(const vulkan::Buffer& buffer) const {
  const auto in_it = [&](const vulkan::Range& range) { return range.buffer.get() == &buffer; };
  const auto holds_state = [&](const StatePlace& place) { return in_it(place.read) || in_it(place.written); };
  return std::ranges::any_of(state, holds_state) || std::ranges::any_of(arena, in_it) || in_it(nearby) ||
         in_it(staged) || in_it(results) || std::ranges::any_of(std::views::values(given), in_it);
}

std::shared_ptr<const vulkan::Range> Workspace::map(std::uint64_t bytes) {
  drop_unused_mappings();
  auto handle = std::make_shared<const vulkan::Range>(allocate(device_, bytes, vulkan::Memory::host, "mapped input"));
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

const vulkan::Range& Workspace::grow(vulkan::Range& range, std::uint64_t bytes, vulkan::Memory memory,
                                     const char* name) {
  if (range.buffer && range.size >= bytes) return range;
  bytes = std::max(bytes, std::min(grown(range.size, bytes), device_.buffer_bytes()));
  if (range.buffer) retire_(*range.buffer);
  range = {};
  return range = allocate(device_, bytes, memory, name);
}

const std::shared_ptr<const vulkan::Image>& Workspace::grow(HeldImage& held, const PooledImage& wanted) {
  if (held.image && held.form.width >= wanted.width && held.form.height >= wanted.height) return held.image;
  // Every recording uses the arena, so this drops those that hold the old image.
  if (held.image) retire_(*arena_[0].buffer);
  held = {grown(held.form, wanted)};
  const vulkan::Format format{.bits = wanted.storage == DataType::float16 ? 16U : 32U};
  return held.image = make_image(device_, held.form.width, held.form.height, format,
                                 {.sampled = true, .stored = true, .drawn = true}, "activations");
}

std::uint64_t Workspace::activation_bytes() const {
  std::uint64_t bytes = 0;
  for (const vulkan::Range& buffer : arena_) bytes += buffer.size;
  for (const HeldImage& held : std::views::values(images_)) bytes += held.form.bytes();
  return bytes;
}

std::uint64_t Workspace::bytes_with(const Plan& plan) const {
  std::uint64_t bytes = activation_bytes();
  for (std::size_t index = 0; index < plan.arena_buffers.size(); ++index) {
    const std::uint64_t held = index < arena_.size() ? arena_[index].size : 0;
    bytes += grown(held, plan.arena_buffers[index]) - held;
  }
  std::map<DataType, std::size_t> taken;
  for (const PooledImage& image : plan.images.images) {
    const auto found = images_.find({image.storage, taken[image.storage]++});
    const PooledImage held = found == images_.end() ? PooledImage() : found->second.form;
    bytes += grown(held, image).bytes() - held.bytes();
  }
  return bytes;
}

void Workspace::reserve_activations(const Plan& plan, Places& places) {
  if (bytes_with(plan) > plan.room) {
    // Every recording uses the first buffer.
    if (!arena_.empty() && arena_[0].buffer) retire_(*arena_[0].buffer);
    arena_.clear();
    images_.clear();
  }
  arena_.resize(std::max(arena_.size(), plan.arena_buffers.size()));
  for (std::size_t index = 0; index < plan.arena_buffers.size(); ++index) {
    places.arena.push_back(grow(arena_[index], plan.arena_buffers[index], vulkan::Memory::device, "arena"));
  }
  std::map<DataType, std::size_t> taken;
  for (const PooledImage& image : plan.images.images) {
    places.images.push_back(grow(images_[{image.storage, taken[image.storage]++}], image));
  }
}

void Workspace::reserve(const Plan& plan, const Transfers& transfers, Places& places) {
  drop_unused_mappings();
  const auto needs_staging = [&](TensorId tensor) { return !places.given.contains(tensor); };
  reserve_activations(plan, places);
  const std::uint64_t small = transfers.nearby.bytes;
  const std::uint64_t staged =
      std::ranges::any_of(std::views::keys(transfers.staged.tensors), needs_staging) ? transfers.staged.bytes : 0;
  const std::uint64_t staged_nearby = staged <= most_bytes_staged_nearby ? staged : 0;
  places.nearby = grow(nearby_, small + staged_nearby, vulkan::Memory::parameters, "small inputs");
  if (staged > 0) {
    places.staged =
        staged_nearby > 0 ? places.nearby.part(small, staged) : grow(staged_, staged, vulkan::Memory::host, "inputs");
  }
  if (!places.results.buffer) places.results = grow(results_, transfers.results.bytes, vulkan::Memory::host, "results");
}

std::shared_ptr<const void> Workspace::lend(const Transfers& transfers, Places& places) {
  if (transfers.results.bytes < least_lent_bytes) return nullptr;
  for (Loan& loan : loans_) {
    if (*loan.out) continue;
    places.results = grow(loan.range, transfers.results.bytes, vulkan::Memory::host, "results");
    *loan.out = true;
    return {loan.range.buffer.get(), [loan](const void* /*buffer*/) { *loan.out = false; }};
  }
  return nullptr;
}

}  // namespace hekla

#include "backend/plan/images.hpp"

#include <algorithm>
#include <cmath>

#include "backend/execution/loop_edge.hpp"

namespace hekla {
namespace {

// Devices store images in tiles, which a narrower one would leave mostly empty.
constexpr std::int64_t least_width = 7;

/// A row of the tensor is a row of the image if possible, so that neighbouring pixels share the texture cache.
std::optional<ImageForm> form_of(const Slot& slot, std::int64_t side) {
  const Geometry& geometry = slot.geometry;
  const std::int64_t texels = slot.count / geometry.channels * geometry.groups();
  std::int64_t width = geometry.row;
  if (width < least_width || texels / width > side) {
    width = round_up(static_cast<std::int64_t>(std::ceil(std::sqrt(texels))), geometry.row);
  }
  width = std::min(width, side);
  const ImageForm form{.geometry = geometry, .width = width, .height = divide_up(texels, width)};
  return form.height <= side ? std::optional(form) : std::nullopt;
}

bool is_activation(const Program& program, const Slot& slot) {
  if (slot.constant || slot.is_carried() || slot.producers.empty() || !slot.count.is_fixed()) return false;
  const LoopEdge* const edge = program.edge(program.operation(slot.producers[0]));
  return edge == nullptr || edge->role() != LoopEdge::Role::enter;
}

PooledImage covering(const PooledImage& image, const ImageForm& form) {
  return {image.storage, std::max(image.width, form.width), std::max(image.height, form.height)};
}

}  // namespace

void choose_images(const Program& program, const Capabilities& capabilities, std::span<DeviceTensor> tensors) {
  std::vector<bool> leaves(program.tensor_count());
  for (const Value& x : program.outputs) leaves[x.tensor] = true;
  for (TensorId id = 0; id < program.tensor_count(); ++id) {
    const Slot& slot = program.slot(id);
    DeviceTensor& tensor = tensors[id];
    if (!is_float(slot.type) || tensor.storage == DataType::float64 || slot.geometry.rank > 4) continue;
    if (leaves[id] || !is_activation(program, slot)) continue;
    tensor.image = form_of(slot, capabilities.image_side);
    if (tensor.image && tensor.storage == DataType::bfloat16) tensor.storage = DataType::float32;
  }
}

// Each tensor takes the free image that must grow least, unless a new one would take less.
ImagePool share_images(std::span<const DeviceTensor> tensors, const std::map<TensorId, Lifetime>& lifetimes) {
  std::multimap<std::size_t, TensorId> by_first;
  for (const auto& [tensor, lifetime] : lifetimes) by_first.emplace(lifetime.first, tensor);
  ImagePool pool;
  std::multimap<std::size_t, std::size_t> busy_until;
  std::vector<std::size_t> free;
  for (const auto& [first, id] : by_first) {
    for (; !busy_until.empty() && busy_until.begin()->first < first; busy_until.erase(busy_until.begin())) {
      free.push_back(busy_until.begin()->second);
    }
    const DeviceTensor& tensor = tensors[id];
    const ImageForm& form = tensor.image.value();
    const auto cost = [&](std::size_t index) {
      const PooledImage& image = pool.images[index];
      const std::uint64_t growth = covering(image, form).bytes() - image.bytes();
      return std::pair(image.storage == tensor.storage ? growth : tensor.padded_bytes(), image.bytes());
    };
    const auto best = std::ranges::min_element(free, {}, cost);
    std::size_t index = pool.images.size();
    if (best != free.end() && cost(*best).first < tensor.padded_bytes()) {
      index = *best;
      free.erase(best);
    } else {
      pool.images.push_back({.storage = tensor.storage});
    }
    pool.images[index] = covering(pool.images[index], form);
    pool.places[id] = index;
    busy_until.emplace(lifetimes.at(id).last, index);
  }
  return pool;
}

}  // namespace hekla

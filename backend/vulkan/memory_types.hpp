#pragma once

#include <algorithm>
#include <span>

namespace hekla::vulkan {

/// One of a device's types of memory that the host can map.
struct MappableType {
  bool cached = false;
  bool coherent = false;
};

/// Whether transfers must give up coherence to be cached, as on Meteor Lake and Mali. Flushing and invalidating costs
/// much less than reading uncached memory.
inline bool caches_only_incoherently(std::span<const MappableType> types) {
  return std::ranges::any_of(types, &MappableType::cached) &&
         std::ranges::none_of(types, [](const MappableType& type) { return type.cached && type.coherent; });
}

}  // namespace hekla::vulkan

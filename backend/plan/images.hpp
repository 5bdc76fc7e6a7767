#pragma once

#include <map>

#include "backend/execution/program.hpp"
#include "backend/plan/arena.hpp"

namespace hekla {

/// Gives an image's form to each float activation of rank 4 or less that fits one. Not among them are the tensors that
/// come from the host or go to it, those that outlive a segment or an iteration of a loop, and float64, which no texel
/// holds.
void choose_images(const Program& program, const Capabilities& capabilities, std::span<DeviceTensor> tensors);

/// An image of four channels, which tensors use in turn, each from its corner.
struct PooledImage {
  DataType storage = DataType::float32;
  std::int64_t width = 0;
  std::int64_t height = 0;

  [[nodiscard]] std::uint64_t bytes() const { return 4 * width * height * size_of(storage); }
};

struct ImagePool {
  std::vector<PooledImage> images;
  std::map<TensorId, std::size_t> places;
};

/// Lets only tensors without a step in common share an image.
ImagePool share_images(std::span<const DeviceTensor> tensors, const std::map<TensorId, Lifetime>& lifetimes);

}  // namespace hekla

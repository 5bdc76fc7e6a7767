#pragma once

#include "backend/vulkan/device.hpp"
#include "backend/vulkan/format.hpp"

namespace hekla::vulkan {

/// What an image must be good for, besides copies.
struct ImageUse {
  bool sampled = false;
  bool filtered = false;
  bool stored = false;
  bool drawn = false;
};

/// Two-dimensional, in the device's memory.
struct Image;

/// Throws if the device cannot use the format that way, or the image is too large.
std::shared_ptr<const Image> make_image(const Device& device, std::uint32_t width, std::uint32_t height,
                                        const Format& format, const ImageUse& use, const std::string& name);

/// Takes coordinates from 0 to 1, and clamps them to the edge.
struct Sampler;

std::shared_ptr<const Sampler> make_sampler(const Device& device, bool linear);

}  // namespace hekla::vulkan

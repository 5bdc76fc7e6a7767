#pragma once

#include "backend/vulkan/commands.hpp"
#include "backend/vulkan/pipeline.hpp"

namespace hekla::vulkan {

/// Throws unless every binding that the shader uses is given once, with memory, and of the right kind and size.
void check_bindings(const Pipeline& pipeline, std::span<const Bound> bindings);

/// Writes each binding into its set, of those that are given by their numbers.
void write_descriptors(const Layout& layout, std::span<const vk::DescriptorSet> sets, std::span<const Bound> bindings);

/// Equal for two dispatches that can use the same sets, for as long as their resources live.
std::vector<std::uint64_t> key_of(const Layout& layout, std::span<const Bound> bindings);

}  // namespace hekla::vulkan

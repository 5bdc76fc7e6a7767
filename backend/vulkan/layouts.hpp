#pragma once

#include <bitset>

#include "backend/vulkan/context.hpp"
#include "backend/vulkan/shared_objects.hpp"

namespace hekla::vulkan {

constexpr std::size_t most_bindings = 1024;
using BindingMask = std::bitset<most_bindings>;

/// The kind of each binding of a set.
using SetKinds = std::map<std::uint32_t, Resource>;

struct SetLayout {
  std::shared_ptr<Context> context;
  SetKinds kinds;
  BindingMask mask;
  vk::raii::DescriptorSetLayout handle{nullptr};
};

/// A set that a shader skips has a layout without bindings.
struct Layout {
  std::shared_ptr<Context> context;
  std::vector<std::shared_ptr<const SetLayout>> sets;
  vk::raii::PipelineLayout handle{nullptr};
};

vk::DescriptorType descriptor_type(Resource kind);

/// Shares layouts among the pipelines whose shaders have the same bindings.
class Layouts {
 public:
  explicit Layouts(std::shared_ptr<Context> context) : context_(std::move(context)) {}

  /// With `uniform_parameters`, it has a uniform buffer in `parameter_set`. Throws if the shader uses that set too.
  std::shared_ptr<const Layout> get(std::span<const Port> ports, bool uniform_parameters);

  std::size_t layout_count() { return layouts_.count(); }
  std::size_t set_count() { return sets_.count(); }

 private:
  std::shared_ptr<Context> context_;
  SharedObjects<SetKinds, SetLayout> sets_;
  SharedObjects<std::vector<SetKinds>, Layout> layouts_;
};

}  // namespace hekla::vulkan

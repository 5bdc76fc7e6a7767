#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backend/base/parallel.hpp"
#include "backend/vulkan/device.hpp"
#include "backend/vulkan/disk_cache.hpp"
#include "backend/vulkan/shader.hpp"

namespace hekla::vulkan {

struct Pipeline;

const Interface& interface_of(const Pipeline& pipeline);

/// How many of each are alive.
struct PipelineCounts {
  std::size_t pipelines = 0;
  std::size_t modules = 0;
  std::size_t layouts = 0;
  std::size_t set_layouts = 0;
};

/// A device's pipelines, each made once, with the caches on disk behind them. Safe to share between threads.
class Pipelines {
 public:
  Pipelines(const Device& device, DiskCache disk);
  Pipelines(const Pipelines&) = delete;
  Pipelines& operator=(const Pipelines&) = delete;
  Pipelines(Pipelines&&) = delete;
  Pipelines& operator=(Pipelines&&) = delete;
  ~Pipelines();

  /// A pipeline for each shader. The new ones are made on all cores, which this thread joins after `meanwhile`.
  std::vector<std::shared_ptr<const Pipeline>> get(std::span<const Shader* const> shaders, const Progress& progress,
                                                   const std::function<void()>& meanwhile = {});

  /// Has the driver keep its statistics of the compute pipelines made from now on. That may bypass its caches.
  void capture_statistics();

  [[nodiscard]] PipelineCounts counts() const;

  /// Forgets the pipelines that nothing else holds, with their modules and layouts, and empties the driver's cache.
  void drop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hekla::vulkan

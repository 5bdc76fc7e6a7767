#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/base/parallel.hpp"
#include "backend/vulkan/device.hpp"
#include "backend/vulkan/disk_cache.hpp"

namespace hekla::vulkan {

/// A compute shader and its interface: storage buffers in set 0, and a block of parameters.
struct Shader {
  std::string key;  ///< Equal keys mean equal sources. A source is long, and is only made for a new pipeline.
  std::function<std::string()> source;
  std::uint32_t storage_buffers = 0;
  bool uniform_parameters = false;  ///< The block is the uniform buffer of set 1, and not push constants.
  bool full_subgroups = false;      ///< Every subgroup must have `Capabilities::subgroup_size` invocations.
};

struct Pipeline;

/// A device's pipelines, each made once, with the caches on disk behind them. Safe to share between threads.
class Pipelines {
 public:
  Pipelines(const Device& device, DiskCache disk);
  Pipelines(const Pipelines&) = delete;
  Pipelines& operator=(const Pipelines&) = delete;
  Pipelines(Pipelines&&) = delete;
  Pipelines& operator=(Pipelines&&) = delete;
  ~Pipelines();

  /// A pipeline for each shader. The new ones are made on all cores.
  std::vector<std::shared_ptr<const Pipeline>> get(std::span<const Shader* const> shaders, const Progress& progress);

  /// How many there are.
  [[nodiscard]] std::size_t size() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hekla::vulkan

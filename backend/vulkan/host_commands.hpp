#pragma once

#include "backend/vulkan/commands.hpp"
#include "hekla/vulkan.hpp"

namespace hekla::vulkan {

/// A recording that uses a host's resources, and that nobody here waits for. A full barrier at each end orders it
/// with whatever else is on the queue.
class HostCommands {
 public:
  explicit HostCommands(const Device& device);
  HostCommands(const HostCommands&) = delete;
  HostCommands& operator=(const HostCommands&) = delete;
  HostCommands(HostCommands&&) = delete;
  HostCommands& operator=(HostCommands&&) = delete;
  /// Waits for what `submit` has started.
  ~HostCommands();

  /// For recording all else. It must be neither divided nor run.
  Commands& commands() { return commands_; }

  void copy(const HostBuffer& from, const Range& to);
  void copy(const Range& from, const HostBuffer& to);
  /// With an empty range, only the image's layout is changed.
  void copy(const HostImage& from, const Range& to);
  void copy(const Range& from, const HostImage& to);
  void finish();

  void execute_in(VkCommandBuffer primary) const;
  void submit(std::span<const TimelinePoint> waits, std::span<const TimelinePoint> signals);

 private:
  Commands commands_;
  bool submitted_ = false;
};

}  // namespace hekla::vulkan

#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "backend/vulkan/buffer.hpp"
#include "backend/vulkan/pipelines.hpp"

namespace hekla::vulkan {

/// A command buffer that is recorded once and run any number of times. It keeps alive all that it uses, and starts
/// after everything submitted before it.
class Commands {
 public:
  explicit Commands(const Device& device, std::uint32_t most_timestamps = 0);
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;
  Commands(Commands&&) = delete;
  Commands& operator=(Commands&&) = delete;
  ~Commands();

  void dispatch(const std::shared_ptr<const Pipeline>& pipeline, std::span<const Range> buffers,
                std::span<const std::uint32_t> parameters, std::array<std::uint32_t, 3> workgroups);
  void copy(const Range& from, const Range& to);

  /// What follows waits for what precedes. Nothing between two barriers may depend on anything else there.
  void barrier();

  /// Notes the time at which all that precedes has finished.
  void timestamp();

  /// Submits and waits, after which the host sees all results. The first call ends the recording.
  void run();

  /// The latest run's timestamps, in seconds since the first. Empty on a device without them.
  [[nodiscard]] std::vector<double> timestamps() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hekla::vulkan

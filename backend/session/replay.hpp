#pragma once

#include <list>

#include "backend/session/device_state.hpp"
#include "backend/session/weights.hpp"
#include "backend/session/workspace.hpp"
#include "backend/vulkan/commands.hpp"

namespace hekla {

/// A plan made ready on a device: a run copies the inputs, submits one recorded command buffer and waits.
class Replay {
 public:
  static constexpr std::size_t most_recordings = 8;

  /// Takes a lowered program through planning, and gets its weights and pipelines. Only its first `returned` outputs
  /// come back to the host.
  Replay(Program& program, std::size_t returned, Placement carried, const Registry& registry, const Gpu& gpu,
         Weights& weights, std::shared_ptr<vulkan::Pools> pools, const SessionOptions& options);

  [[nodiscard]] const Plan& plan() const { return plan_; }

  /// Returns the outputs in their transfer types. With `lend`, they may stay in the workspace's memory.
  std::vector<Tensor> run(std::span<const Tensor> inputs, Workspace& workspace, bool lend);
  /// Drops the recordings that use a buffer.
  void forget(const vulkan::Buffer& buffer);

  // These are for straight after a run.

  /// The values of `Plan::observed`.
  [[nodiscard]] Tensors observed() const;
  /// Runs again, one dispatch at a time, and returns the seconds that each took on the device.
  [[nodiscard]] std::vector<double> time_dispatches() const;
  /// Nothing if the device has no timestamps, or the recording is gone.
  [[nodiscard]] std::optional<double> device_seconds() const;

 private:
  struct Recording {
    Places places;
    std::unique_ptr<vulkan::Commands> commands;
  };
  /// For each dispatch that has been recorded, its number among the commands.
  using Recorded = std::vector<std::optional<std::size_t>>;

  [[nodiscard]] vulkan::Range locate(TensorId tensor, const Places& places) const;
  void record_inputs(vulkan::Commands& commands, const Places& places) const;
  void record_level(vulkan::Commands& commands, std::span<const std::size_t> level, const Places& places,
                    Recorded& recorded) const;
  vulkan::Commands& commands_for(const Places& places);
  void send(std::span<const Tensor> inputs, const Places& places) const;
  /// Copies the elements, unless there is an `owner` of the place where they are.
  [[nodiscard]] Tensor fetch(TensorId tensor, const Shape& shape, const std::shared_ptr<const void>& owner) const;

  const Gpu& gpu_;
  std::shared_ptr<vulkan::Pools> pools_;
  Plan plan_;
  Placement placed_;  ///< The weights and the carried tensors.
  std::vector<std::shared_ptr<const vulkan::Pipeline>> pipelines_;
  std::map<std::size_t, Tensor> constant_outputs_;
  Transfers transfers_;
  std::list<Recording> recordings_;  ///< The latest used first.
};

}  // namespace hekla

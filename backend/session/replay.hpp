#pragma once

#include "backend/session/device_state.hpp"
#include "backend/session/weights.hpp"
#include "backend/vulkan/commands.hpp"

namespace hekla {

/// The memory that all of a session's plans share.
struct Workspace {
  vulkan::Range arena;
  vulkan::Range staging;  ///< Inputs, outputs and alarms, where the host sees them.
};

/// A plan made ready on a device: a run copies the inputs, submits one recorded command buffer and waits.
class Replay {
 public:
  /// Takes a lowered program through planning, and gets its weights and pipelines. Only its first `returned` outputs
  /// come back to the host.
  Replay(Program& program, std::size_t returned, Placement carried, const Registry& registry, const Gpu& gpu,
         Weights& weights, const SessionOptions& options);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] std::uint64_t staging_bytes() const { return staging_bytes_; }

  /// Returns the outputs in their transfer types. Records first, unless it has since `forget_recording`.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const Workspace& workspace);
  /// The values of `Plan::observed`, straight after a run.
  [[nodiscard]] Tensors observed(const Workspace& workspace) const;
  /// Runs again on the latest inputs, one dispatch at a time, and returns the seconds that each took on the device.
  [[nodiscard]] std::vector<double> time_dispatches(const Workspace& workspace) const;
  /// Must be called when the workspace changes.
  void forget_recording() { commands_.reset(); }

  /// Of the latest run, while its recording lasts and if the device has timestamps.
  [[nodiscard]] std::optional<double> device_seconds() const;

 private:
  struct Staged {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };
  /// By tensor.
  using Staging = std::map<TensorId, Staged>;

  void stage(Staging& staging, TensorId tensor, std::uint64_t size);
  [[nodiscard]] vulkan::Range locate(TensorId tensor, const Workspace& workspace) const;
  [[nodiscard]] Tensor fetch(TensorId tensor, const Shape& shape, const Workspace& workspace) const;
  void record_level(vulkan::Commands& commands, std::span<const std::size_t> level, const Workspace& workspace) const;
  void record_inputs(vulkan::Commands& commands, const Workspace& workspace) const;
  void record(const Workspace& workspace);

  const Gpu& gpu_;
  Plan plan_;
  Placement placed_;  ///< The weights and the carried tensors.
  std::vector<std::shared_ptr<const vulkan::Pipeline>> pipelines_;
  std::map<std::size_t, Tensor> constant_outputs_;
  Staging inputs_;
  Staging outputs_;
  Staging alarms_;
  std::uint64_t staging_bytes_ = 0;
  std::unique_ptr<vulkan::Commands> commands_;
};

}  // namespace hekla

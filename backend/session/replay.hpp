#pragma once

#include <list>

#include "backend/base/phases.hpp"
#include "backend/session/device_state.hpp"
#include "backend/session/weights.hpp"
#include "backend/session/workspace.hpp"
#include "backend/vulkan/commands.hpp"

namespace hekla {

/// An output that is bound to an input, by their indices.
struct Link {
  std::size_t input = 0;
  std::size_t output = 0;
};

/// What a segment shares with the others, and with the next run.
struct Boundary {
  /// Its outputs are the graph's. Otherwise the first is a question and the rest are carried.
  bool last = true;
  Placement carried;
  std::vector<Link> links;
};

/// A plan made ready on a device: a run copies the inputs, submits one recorded command buffer and waits.
class Replay {
 public:
  static constexpr std::size_t most_recordings = 8;

  /// Takes a lowered program through planning, and gets its weights and pipelines. Bound inputs must be carried.
  Replay(Program& program, Boundary boundary, const Registry& registry, const Gpu& gpu, Weights& weights,
         std::shared_ptr<vulkan::Pools> pools, const SessionOptions& options, Phases& phases);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] bool is_last() const { return last_; }
  /// Null if the device makes the output.
  [[nodiscard]] const Tensor* constant_output(std::size_t index) const;

  /// Returns the outputs, or the question. The tensors for bound inputs and outputs mean
  /// nothing: `state` has a place for each link.
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::vector<StatePlace> state, Workspace& workspace);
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

  [[nodiscard]] bool is_bound(std::size_t output) const;
  void route_outputs(const Program& program);
  [[nodiscard]] vulkan::Range locate(TensorId tensor, const Places& places) const;
  [[nodiscard]] std::vector<vulkan::Bound> resources_of(const Dispatch& dispatch, const Places& places) const;
  void record_inputs(vulkan::Commands& commands, const Places& places) const;
  void record_outputs(vulkan::Commands& commands, const Places& places) const;
  void record_level(vulkan::Commands& commands, std::span<const std::size_t> level, const Places& places,
                    Recorded& recorded) const;
  vulkan::Commands& commands_for(const Places& places);
  void send(std::span<const Tensor> inputs, const Places& places) const;
  /// Copies the elements, unless there is an `owner` of the place where they are.
  [[nodiscard]] Tensor fetch(TensorId tensor, const Shape& shape, const std::shared_ptr<const void>& owner) const;

  const Gpu& gpu_;
  Phases& phases_;
  std::shared_ptr<vulkan::Pools> pools_;
  Plan plan_;
  bool last_;
  Placement placed_;  ///< The weights and the carried tensors.
  std::vector<Link> links_;
  /// The tensors that kernels read or write where the state is, with their links.
  std::map<TensorId, std::size_t> state_read_;
  std::map<TensorId, std::size_t> state_written_;
  std::vector<std::shared_ptr<const vulkan::Pipeline>> pipelines_;
  std::map<std::size_t, Tensor> constant_outputs_;
  Transfers transfers_;
  std::list<Recording> recordings_;  ///< The latest used first.
};

}  // namespace hekla

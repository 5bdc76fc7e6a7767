#pragma once

#include <list>

#include "backend/base/phases.hpp"
#include "backend/plan/pacing.hpp"
#include "backend/vulkan/commands.hpp"
#include "runtime/device_state.hpp"
#include "runtime/weights.hpp"
#include "runtime/workspace.hpp"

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
  /// Its inputs and outputs are all in the arena, where the caller's own commands reach them.
  bool on_device = false;
};

/// An alarm, with its word in memory that the host can reach.
struct PlacedAlarm {
  vulkan::Range word;
  std::string message;
};

/// Throws if one is raised, after resetting them all.
void check_alarms(std::span<const PlacedAlarm> alarms);

/// A plan made ready on a device: a run copies the inputs, submits what it has recorded, and waits.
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
  /// nothing: `state` has a place for each link. The last two are those of `Commands::run`.
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::vector<StatePlace> state, Workspace& workspace,
                          const std::function<void()>& checkpoint, const std::function<void()>& meanwhile);

  // These are the parts of a run, for a caller that records its own.
  [[nodiscard]] Places reserve(Workspace& workspace) const;
  [[nodiscard]] vulkan::Range locate(TensorId tensor, const Places& places) const;
  /// All dispatches, after a barrier and before another.
  void record_levels(vulkan::Commands& commands, const Places& places) const;
  /// None of them is raised.
  [[nodiscard]] std::vector<PlacedAlarm> place_alarms(const Places& places) const;

  /// Drops the recordings that use a buffer.
  void forget(const vulkan::Buffer& buffer);
  void forget_all() { recordings_.clear(); }
  [[nodiscard]] std::size_t recorded_dispatches() const {
    return recordings_.size() * plan_.encoding.dispatches.size();
  }

  // These are for straight after a run.

  /// The values of `Plan::observed`.
  [[nodiscard]] Tensors observed() const;
  /// Runs again, one dispatch at a time, and returns the seconds that each took on the device.
  [[nodiscard]] std::vector<double> time_dispatches() const;
  [[nodiscard]] std::size_t submissions() const { return submissions_; }
  /// Nothing if the device has no timestamps, or the recording is gone.
  [[nodiscard]] std::optional<double> device_seconds() const;

 private:
  struct Recording {
    Places places;
    std::unique_ptr<vulkan::Commands> commands;
    std::vector<PlacedAlarm> alarms;
    bool timed = false;  ///< Whether its latest run came to the last timestamp, for which a query would wait.
  };
  /// How far a recording has come.
  struct Recorded {
    /// For each dispatch that has been prepared, its number among the commands.
    std::vector<std::optional<std::size_t>> numbers;
    Pacer pacer;
  };

  [[nodiscard]] bool is_bound(std::size_t output) const;
  void route_outputs(const Program& program, bool on_device);
  [[nodiscard]] Recorded start_recording() const;
  [[nodiscard]] std::vector<vulkan::Bound> resources_of(const Dispatch& dispatch, const Places& places) const;
  void record_inputs(vulkan::Commands& commands, const Places& places) const;
  void record_outputs(vulkan::Commands& commands, const Places& places) const;
  void record_dispatch(vulkan::Commands& commands, std::size_t index, const Places& places, Recorded& recorded) const;
  void record_level(vulkan::Commands& commands, std::span<const std::size_t> level, const Places& places,
                    Recorded& recorded) const;
  Recording& recording_for(const Places& places);
  void send(std::span<const Tensor> inputs, const Places& places) const;
  /// Copies the elements, unless there is an `owner` of the place where they are and they are worth holding that for.
  [[nodiscard]] Tensor fetch(TensorId tensor, const Shape& shape, const std::shared_ptr<const void>& owner) const;

  const Gpu& gpu_;
  Phases& phases_;
  std::shared_ptr<vulkan::Pools> pools_;
  double submission_seconds_;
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
  std::size_t submissions_ = 0;
  std::list<Recording> recordings_;  ///< The latest used first.
};

}  // namespace hekla

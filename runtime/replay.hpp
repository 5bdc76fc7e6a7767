#pragma once

#include <list>

#include "runtime/recorder.hpp"
#include "runtime/residents.hpp"

namespace hekla {

/// One context's recordings of an executable: a run copies the inputs, submits what is recorded, and waits.
class Replay {
 public:
  static constexpr std::size_t most_recordings = 8;

  Replay(const Executable& executable, std::shared_ptr<vulkan::Pools> pools, Phases& phases)
      : executable_(executable), pools_(std::move(pools)), phases_(phases) {}

  /// Returns the outputs, or the questions. The tensors for bound inputs and outputs mean nothing. `places` comes with
  /// the state. `carried` has what earlier segments have left, and gets what this one does. The callbacks are those of
  /// `Commands::run`.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const SizeValues& sizes, Places places, Placement& carried,
                          Workspace& workspace, const std::function<void()>& checkpoint,
                          const std::function<void()>& meanwhile, const Residents& residents = {});

  /// Drops the recordings that use a buffer.
  void forget(const vulkan::Buffer& buffer);
  void forget_all() { recordings_.clear(); }
  [[nodiscard]] std::size_t recorded_dispatches() const {
    return recordings_.size() * executable_.plan().encoding.dispatches.size();
  }

  // These are for straight after a run.
  /// The values of `Plan::observed`.
  [[nodiscard]] Tensors observed() const;
  /// Runs again, one dispatch at a time, and returns the seconds that each took on the device.
  [[nodiscard]] std::vector<double> time_dispatches(const SizeValues& sizes) const;
  [[nodiscard]] std::size_t submissions() const { return submissions_; }
  /// Nothing if the device has no timestamps, or the recording is gone.
  [[nodiscard]] std::optional<double> device_seconds() const;

 private:
  struct Recording {
    Places places;
    std::unique_ptr<vulkan::Commands> commands;
    OpenParameters parameters;
    std::vector<PlacedErrorFlag> error_flags;
    bool timed = false;  ///< Whether its latest run came to the last timestamp, for which a query would wait.
  };

  /// The caller's device memory for some outputs, by their index.
  using Targets = std::map<std::size_t, vulkan::Range>;

  /// Also notes in `places` what need not go to the host.
  Targets place_outputs(const Residents& residents, const SizeValues& sizes, Places& places) const;
  /// The copies from and to the caller's memory differ from run to run, and so are recorded apart from the rest.
  void run_between(const Residents& residents, const Targets& targets, const Recording& recording,
                   const std::function<void()>& checkpoint, const std::function<void()>& meanwhile) const;
  void place_carried(Placement& carried, Places& places);
  Recording& recording_for(const Places& places);
  void send(std::span<const Tensor> inputs, const Places& places) const;
  /// Copies the elements, unless there is an `owner` of the place where they are and they are worth holding that for.
  [[nodiscard]] Tensor fetch(TensorId tensor, const Shape& shape, const std::shared_ptr<const void>& owner) const;

  const Executable& executable_;
  std::shared_ptr<vulkan::Pools> pools_;
  Phases& phases_;
  Placement handed_on_;
  std::size_t submissions_ = 0;
  std::list<Recording> recordings_;  ///< The latest used first.
};

}  // namespace hekla

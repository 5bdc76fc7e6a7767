#pragma once

#include "backend/base/phases.hpp"
#include "backend/execution/symbols.hpp"
#include "runtime/caches.hpp"
#include "runtime/device_state.hpp"
#include "runtime/workspace.hpp"

namespace hekla {

/// What a segment shares with the host, with other segments and with the next run.
struct Boundary {
  /// Its outputs are the graph's. Otherwise they are questions for the host, and then what is `handed_on`.
  bool last = true;
  std::vector<TensorId> handed_on;
  std::vector<StateUse> state;
  /// Its inputs and outputs are all in the arena, where the caller's own commands reach them.
  bool on_device = false;
  double submission_seconds = std::numeric_limits<double>::infinity();
};

/// A plan with its weights uploaded and its pipelines compiled. It never changes, so any number of contexts share it.
class Executable {
 public:
  /// Freezes the symbols, with which the plan was made from `program`.
  Executable(Plan plan, const Program& program, std::shared_ptr<Symbols> symbols, Boundary boundary, const Gpu& gpu,
             Weights& weights, const Progress& progress, Phases& phases);

  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Symbols& symbols() const { return *symbols_; }
  [[nodiscard]] const Boundary& boundary() const { return boundary_; }
  [[nodiscard]] const Transfers& transfers() const { return transfers_; }
  [[nodiscard]] const std::shared_ptr<const vulkan::Pipeline>& pipeline(std::size_t dispatch) const {
    return pipelines_[dispatch];
  }
  /// The tensors that it leaves to later segments, and all carried ones that it uses.
  [[nodiscard]] const std::vector<TensorId>& handed_on() const { return boundary_.handed_on; }
  [[nodiscard]] const std::set<TensorId>& carried() const { return carried_; }

  /// Null if the device makes the output.
  [[nodiscard]] const Tensor* constant_output(std::size_t index) const;
  [[nodiscard]] bool is_bound(std::size_t output) const;
  /// For a cache as it comes in: the longer tensor that shares its memory.
  [[nodiscard]] std::optional<TensorId> appended_to(TensorId tensor) const;
  [[nodiscard]] vulkan::Range locate(TensorId tensor, const Places& places) const;

 private:
  void route_outputs(const Program& program);
  void route_state(const Program& program);
  void find_carried(const Program& program);

  const Gpu& gpu_;
  std::shared_ptr<const Symbols> symbols_;
  Boundary boundary_;
  Plan plan_;
  Placement weights_;
  std::vector<std::shared_ptr<const vulkan::Pipeline>> pipelines_;
  std::map<std::size_t, Tensor> constant_outputs_;
  Transfers transfers_;
  /// The tensors that kernels read or write where the state is, with their links.
  std::map<TensorId, std::size_t> state_read_;
  std::map<TensorId, std::size_t> state_written_;
  std::set<TensorId> carried_;
};

}  // namespace hekla

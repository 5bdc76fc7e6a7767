#pragma once

#include <mutex>

#include "runtime/runner.hpp"

namespace hekla {

struct Session::Parts {
  std::shared_ptr<const Graph> graph;
  Registry registry;
  std::optional<Runner> runner;  ///< Absent on the reference.
  std::vector<Link> links;
  Tensors initial_state;
  Chance reference_chance;
  std::vector<Tensor> reference_state;
  /// Held during any use of the above, and so for the whole of a run.
  std::mutex mutex;

  /// Ready once the run that was started last has ended.
  std::future<void> last_started;
  std::mutex start_mutex;

  [[nodiscard]] const std::string& input_name(std::size_t link) const { return graph->inputs[links[link].input].name; }
  void set_state(std::size_t link, const Tensor& value);
  std::vector<Tensor> run_on_reference(std::vector<Tensor> inputs);
  Tensors run(const Tensors& inputs, const std::stop_token& stop);
};

}  // namespace hekla

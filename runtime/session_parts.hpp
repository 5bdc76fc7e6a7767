#pragma once

#include <mutex>

#include "backend/base/forks.hpp"
#include "runtime/context.hpp"

namespace hekla {

/// What a session and its clones have in common, besides the compiled model, which refers to all of this.
struct SharedParts {
  std::shared_ptr<const Graph> graph;
  Registry registry;
  Precision precision = Precision::model;
  std::function<bool()> is_interrupted;
  /// Graphs in which some optional inputs are ordinary ones, by the graph that they were made from and those names.
  std::map<std::pair<std::shared_ptr<const Graph>, std::vector<std::string>>, std::shared_ptr<const Graph>> variants;
  std::mutex variants_mutex;
};

struct Session::Parts {
  std::shared_ptr<SharedParts> shared;
  /// The model's or, once an optional input is bound, a variant in which that is an ordinary one.
  std::shared_ptr<const Graph> graph;
  Origin origin;
  std::optional<Context> context;  ///< Absent on the reference.
  std::vector<Link> links;
  Tensors initial_state;
  RandomState reference_random_state;
  std::vector<Tensor> reference_state;
  /// Held during any use of the above, and so for the whole of a run.
  std::mutex mutex;

  /// Ready once the run that was started last has ended.
  std::future<void> last_started;
  std::mutex start_mutex;

  /// Takes `mutex`. Throws in a forked child, where nothing would release it if a run was under way.
  [[nodiscard]] std::unique_lock<std::mutex> lock();
  /// The graph for a run that is given some optional inputs.
  const std::shared_ptr<const Graph>& graph_for(const std::function<bool(const std::string&)>& is_given);
  [[nodiscard]] const std::string& input_name(std::size_t link) const { return graph->inputs[links[link].input].name; }
  void set_state(std::size_t link, const Tensor& value);
  std::vector<Tensor> run_on_reference(const Graph& variant, std::vector<Tensor> inputs,
                                       const std::vector<bool>& wanted, const std::stop_token& stop);
  /// Returns the unbound outputs that are named, or all of them without `names`.
  Tensors run(const Tensors& inputs, const std::vector<std::string>* names, const std::stop_token& stop);
  /// Without any check.
  void bind(const Link& link, const Tensor& value);
};

}  // namespace hekla

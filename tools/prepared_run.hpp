#pragma once

#include "runtime/context.hpp"
#include "tools/progress_line.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {

/// A model and its inputs on a Vulkan device, for the subcommands that look inside a run.
class PreparedRun {
 public:
  /// Inputs that the arguments do not give are generated, in the given shapes or else the declared ones.
  PreparedRun(const SessionArguments& arguments, const std::vector<std::string>& shapes);

  [[nodiscard]] const Graph& graph() const { return *ModelAccess::graph(model_); }
  [[nodiscard]] const Registry& registry() const { return registry_; }
  [[nodiscard]] const DeviceInfo& device() const { return device_.info(); }
  [[nodiscard]] Gpu gpu() const;
  [[nodiscard]] const std::vector<Tensor>& inputs() const { return inputs_; }
  [[nodiscard]] Context& context() { return context_; }

  void run();
  /// The loading, and then those of the latest run.
  [[nodiscard]] std::vector<Phases::Phase> phases() const;

 private:
  Phases loading_;
  Model model_;
  Registry registry_;
  std::vector<Tensor> inputs_;
  Device device_;
  ProgressLine progress_;
  Context context_;
};

}  // namespace hekla::tools

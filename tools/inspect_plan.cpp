#include <algorithm>
#include <iostream>
#include <set>

#include "backend/base/formatted.hpp"
#include "tools/phrases.hpp"
#include "tools/prepared_run.hpp"

namespace hekla::tools {
namespace {

std::string_view role_of(const Plan& plan, TensorId tensor, const std::set<TensorId>& weights) {
  if (weights.contains(tensor)) return "weight";
  if (std::ranges::count(plan.inputs, tensor, &Value::tensor) > 0) return "input";
  if (std::ranges::count(plan.outputs, tensor, &Value::tensor) > 0) return "output";
  if (std::ranges::count(plan.encoding.error_flags, tensor, &ErrorFlag::tensor) > 0) return "error flag";
  return plan.arena_places.contains(tensor) || plan.images.places.contains(tensor) ? "activation" : "carried";
}

std::string storage_of(const Plan& plan, TensorId id) {
  if (const std::optional<ImageForm>& image = plan.encoding.tensors[id].image) {
    return formatted("image {}: {}x{} texels, {} channels", plan.images.places.at(id), image->width, image->height,
                     image->geometry.channels);
  }
  const auto found = plan.arena_places.find(id);
  if (found == plan.arena_places.end()) return "buffer";
  const auto [buffer, offset] = found->second;
  return formatted("buffer: at {} in the arena{}", offset,
                   plan.arena_buffers.size() > 1 ? formatted("'s buffer {}", buffer) : "");
}

std::string line_of(const Dispatch& dispatch, std::size_t level) {
  std::string reads;
  std::string writes;
  for (const Binding& binding : dispatch.bindings) {
    if (!binding.continues && binding.declared) (binding.written ? writes : reads) += formatted(" t{}", binding.tensor);
  }
  std::string line = formatted("{:>7}  {} |{} ->{} |", level, dispatch.label, reads, writes);
  for (const Node* const node : dispatch.sources) line.append(" ").append(name_of(*node));
  return line + '\n';
}

void print(const Plan& plan) {
  std::set<TensorId> used;
  for (const Dispatch& dispatch : plan.encoding.dispatches) {
    for (const Binding& binding : dispatch.bindings) used.insert(binding.tensor);
  }
  const std::set<TensorId> weights(plan.weights.begin(), plan.weights.end());
  std::cout << " tensor  role        type        elements  storage\n";
  for (const TensorId id : used) {
    const DeviceTensor& tensor = plan.encoding.tensors[id];
    std::cout << formatted("{:>7}  {:<10}  {:<8}  {:>10}  {}\n", formatted("t{}", id), role_of(plan, id, weights),
                           name_of(tensor.storage), tensor.count, storage_of(plan, id));
  }
  std::cout << "  level  kernel | reads -> writes | nodes\n";
  std::vector<bool> shown(plan.encoding.dispatches.size());
  for (std::size_t level = 0; level < plan.levels.size(); ++level) {
    for (const std::size_t index : plan.levels[level]) {
      if (!shown[index]) std::cout << line_of(plan.encoding.dispatches[index], level);
      shown[index] = true;
    }
  }
  if (plan.bands > 0) std::cout << formatted("in {} bands, to fit the memory\n", plan.bands);
}

}  // namespace

void inspect_plan(const SessionArguments& arguments, const std::vector<std::string>& shapes) {
  PreparedRun prepared(arguments, shapes);
  prepared.run();
  const std::vector<const Plan*> plans = prepared.context().plans();
  for (std::size_t index = 0; index < plans.size(); ++index) {
    if (plans.size() > 1) std::cout << formatted("segment {} of {}\n", index + 1, plans.size());
    print(*plans[index]);
  }
  const RunStatistics statistics = prepared.context().statistics();
  std::cout << formatted("{} dispatches and {} of activations on {}\n", statistics.dispatches,
                         bytes_phrase(statistics.activation_bytes), device_phrase(prepared.device()));

  const std::vector<std::string> range = prepared.context().describe_range(prepared.inputs());
  std::cout << (range.empty() ? "the plan holds for these sizes alone\n"
                              : "once the inputs' sizes vary, one plan holds for\n");
  for (const std::string& line : range) std::cout << "  " << line << '\n';
}

}  // namespace hekla::tools

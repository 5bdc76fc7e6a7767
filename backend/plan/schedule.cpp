#include "backend/plan/schedule.hpp"

#include <unordered_map>

namespace hekla {

Levels schedule(std::span<const Dispatch> dispatches) {
  struct Earliest {
    std::size_t read = 0;
    std::size_t write = 0;
  };
  std::unordered_map<TensorId, Earliest> earliest;
  Levels levels;
  for (std::size_t index = 0; index < dispatches.size(); ++index) {
    std::size_t level = 0;
    for (const Binding& binding : dispatches[index].bindings) {
      if (binding.read) level = std::max(level, earliest[binding.tensor].read);
      if (binding.written) level = std::max(level, earliest[binding.tensor].write);
    }
    for (const Binding& binding : dispatches[index].bindings) {
      Earliest& next = earliest[binding.tensor];
      if (binding.written) next.read = std::max(next.read, level + 1);
      if (binding.read) next.write = std::max(next.write, level + 1);
    }
    if (level == levels.size()) levels.emplace_back();
    levels[level].push_back(index);
  }
  return levels;
}

}  // namespace hekla

#include "backend/plan/schedule.hpp"

#include <algorithm>
#include <limits>
#include <memory_resource>
#include <unordered_map>

namespace hekla {
namespace {

using Places = std::vector<std::size_t>;  ///< The level of each task.

Places earliest_places(std::span<const Task> tasks) {
  struct Earliest {
    std::size_t read = 0;
    std::size_t write = 0;
  };
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<TensorId, Earliest> earliest(2 * tasks.size(), &memory);
  Places places;
  for (const Task task : tasks) {
    std::size_t level = 0;
    for (const Binding& binding : task) {
      if (binding.read) level = std::max(level, earliest[binding.tensor].read);
      if (binding.written) level = std::max(level, earliest[binding.tensor].write);
    }
    for (const Binding& binding : task) {
      Earliest& next = earliest[binding.tensor];
      if (binding.written) next.read = std::max(next.read, level + 1);
      if (binding.read) next.write = std::max(next.write, level + 1);
    }
    places.push_back(level);
  }
  return places;
}

/// Goes through the tasks backwards, so that a whole chain can follow its last link.
class Postponer {
 public:
  explicit Postponer(std::span<const std::uint64_t> bytes) : bytes_(bytes) {}

  void postpone(std::span<const Task> tasks, Places& places) {
    levels_ = std::ranges::max(places) + 1;
    for (std::size_t index = 0; index < tasks.size(); ++index) keep_alive(tasks[index], places[index]);
    for (std::size_t index = tasks.size(); index-- > 0;) {
      places[index] = std::min(latest_allowed(tasks[index]), latest_worthwhile(tasks[index]));
      keep_alive(tasks[index], places[index]);
      for (const Binding& binding : tasks[index]) {
        Uses& uses = uses_[binding.tensor];
        if (binding.read) uses.next_read = std::min(uses.next_read, places[index]);
        if (binding.written) uses.next_write = std::min(uses.next_write, places[index]);
      }
    }
  }

 private:
  struct Uses {
    std::size_t last = 0;
    // Among the tasks that are placed already.
    std::size_t next_read = std::numeric_limits<std::size_t>::max();
    std::size_t next_write = std::numeric_limits<std::size_t>::max();
  };

  void keep_alive(Task task, std::size_t level) {
    for (const Binding& binding : task) uses_[binding.tensor].last = std::max(uses_[binding.tensor].last, level);
  }

  std::size_t latest_allowed(Task task) {
    std::size_t end = levels_;
    for (const Binding& binding : task) {
      if (binding.written) end = std::min(end, uses_[binding.tensor].next_read);
      if (binding.read) end = std::min(end, uses_[binding.tensor].next_write);
    }
    return end - 1;
  }

  std::size_t latest_worthwhile(Task task) {
    std::uint64_t saved = 0;
    std::vector<std::pair<std::size_t, std::uint64_t>> endings;
    for (const Binding& binding : task) {
      if (binding.continues) continue;
      if (binding.written) {
        saved += bytes_[binding.tensor];
      } else {
        endings.emplace_back(uses_[binding.tensor].last, bytes_[binding.tensor]);
      }
    }
    std::ranges::sort(endings);
    for (const auto& [level, kept] : endings) {
      if (kept > saved) return level;
      saved -= kept;
    }
    return levels_;
  }

  std::span<const std::uint64_t> bytes_;
  std::size_t levels_ = 0;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<TensorId, Uses> uses_{&memory_};
};

}  // namespace

Levels schedule(std::span<const Task> tasks, std::span<const std::uint64_t> bytes) {
  if (tasks.empty()) return {};
  Places places = earliest_places(tasks);
  if (!bytes.empty()) Postponer(bytes).postpone(tasks, places);
  Levels levels(std::ranges::max(places) + 1);
  for (std::size_t index = 0; index < tasks.size(); ++index) levels[places[index]].push_back(index);
  return levels;
}

}  // namespace hekla

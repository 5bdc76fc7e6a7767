#include "backend/plan/timeline.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "backend/base/fail.hpp"

namespace hekla {
namespace {

class Arranger {
 public:
  Arranger(const Encoding& encoding, std::span<const std::uint64_t> bytes)
      : encoding_(encoding), bytes_(bytes), bodies_(std::max<std::size_t>(encoding.loops.size(), 1)) {}

  Timeline run() && {
    for (std::size_t index = 0; index < encoding_.dispatches.size(); ++index) {
      const std::vector<Binding>& bindings = encoding_.dispatches[index].bindings;
      for (LoopId loop = loop_of(index); loop != 0; loop = encoding_.loops[loop].parent) {
        bodies_[loop].last_dispatch = index;
        bodies_[loop].uses.insert(bodies_[loop].uses.end(), bindings.begin(), bindings.end());
      }
    }
    // A loop stands where its last dispatch does: after all that it reads, and before all that reads it.
    for (std::size_t index = 0; index < encoding_.dispatches.size(); ++index) {
      if (std::ranges::binary_search(encoding_.stage_starts, index)) append(std::exchange(bodies_[0], {}));
      LoopId loop = loop_of(index);
      bodies_[loop].add({.dispatch = index}, encoding_.dispatches[index].bindings);
      for (; loop != 0 && bodies_[loop].last_dispatch == index; loop = encoding_.loops[loop].parent) {
        for (const auto& [state, next] : encoding_.loops[loop].swaps) {
          bodies_[loop].uses.push_back({.tensor = state, .read = true, .written = true});
        }
        bodies_[encoding_.loops[loop].parent].add({.loop = loop}, bodies_[loop].uses);
      }
    }
    append(bodies_[0]);
    return std::move(timeline_);
  }

 private:
  struct Item {
    LoopId loop = 0;  ///< Without one, it is the dispatch.
    std::size_t dispatch = 0;
  };

  struct Body {
    std::vector<Item> items;
    std::vector<Task> tasks;
    std::vector<Binding> uses;
    std::size_t last_dispatch = 0;

    void add(Item item, Task task) {
      items.push_back(item);
      tasks.push_back(task);
    }
  };

  [[nodiscard]] LoopId loop_of(std::size_t dispatch) const {
    return encoding_.loops.empty() ? 0 : encoding_.dispatch_loops[dispatch];
  }

  void append(const Body& body) {
    for (const std::vector<std::size_t>& level : schedule(body.tasks, bytes_)) {
      std::vector<std::size_t> dispatches;
      for (const std::size_t index : level) {
        if (body.items[index].loop == 0) dispatches.push_back(body.items[index].dispatch);
      }
      if (!dispatches.empty()) timeline_.levels.push_back(std::move(dispatches));
      for (const std::size_t index : level) {
        const LoopId loop = body.items[index].loop;
        if (loop == 0) continue;
        const std::size_t first = timeline_.levels.size();
        append(bodies_[loop]);
        timeline_.bodies.push_back({.loop = loop, .first = first, .end = timeline_.levels.size()});
      }
    }
  }

  const Encoding& encoding_;
  std::span<const std::uint64_t> bytes_;
  std::vector<Body> bodies_;
  Timeline timeline_;
};

template <class Visit>
void for_each_tensor(const Encoding& encoding, std::span<const std::size_t> level, const Visit& visit) {
  for (const std::size_t index : level) {
    for (const Binding& binding : encoding.dispatches[index].bindings) visit(binding.tensor);
  }
}

void span_body(const Timeline& timeline, const Timeline::Body& body, const Encoding& encoding,
               std::span<Lifetime> lifetimes) {
  const auto stretch = [&](TensorId tensor) {
    lifetimes[tensor].first = std::min(lifetimes[tensor].first, body.first + 1);
    lifetimes[tensor].last = std::max(lifetimes[tensor].last, body.end);
  };
  for (std::size_t level = body.first; level < body.end; ++level) {
    for_each_tensor(encoding, timeline.levels[level], [&](TensorId tensor) {
      if (lifetimes[tensor].first <= body.first || lifetimes[tensor].last > body.end) stretch(tensor);
    });
  }
  for (const auto& [state, next] : encoding.loops[body.loop].swaps) {
    stretch(state);
    stretch(next);
  }
}

/// The same levels, with each dispatch that touches a state or its next value replaced by one that touches the other.
Levels swapped(Levels levels, const Repetition& loop, Encoding& encoding) {
  std::unordered_map<TensorId, TensorId> partners;
  for (const auto& [state, next] : loop.swaps) partners.insert({{state, next}, {next, state}});
  const auto has_partner = [&](const Binding& binding) { return partners.contains(binding.tensor); };
  const auto twin_of = [&](std::size_t index) {
    if (std::ranges::none_of(encoding.dispatches[index].bindings, has_partner)) return index;
    Dispatch twin = encoding.dispatches[index];
    for (Binding& binding : twin.bindings) {
      if (has_partner(binding)) binding.tensor = partners[binding.tensor];
    }
    encoding.dispatches.push_back(std::move(twin));
    encoding.dispatch_loops.push_back(encoding.dispatch_loops[index]);
    return encoding.dispatches.size() - 1;
  };
  std::unordered_map<std::size_t, std::size_t> twins;
  for (std::vector<std::size_t>& level : levels) {
    for (std::size_t& index : level) {
      if (!twins.contains(index)) twins.emplace(index, twin_of(index));
      index = twins[index];
    }
  }
  return levels;
}

void check_dispatch_count(const Encoding& encoding) {
  std::vector<std::size_t> runs(encoding.loops.size(), 1);
  for (LoopId loop = 1; loop < runs.size(); ++loop) {
    runs[loop] = runs[encoding.loops[loop].parent] * encoding.loops[loop].iterations;
  }
  std::size_t count = 0;
  for (const LoopId loop : encoding.dispatch_loops) count += runs[loop];
  if (count > most_dispatches) fail("the loops take {} dispatches, and the limit is {}", count, most_dispatches);
}

}  // namespace

Timeline arrange(const Encoding& encoding, std::span<const std::uint64_t> bytes) {
  return Arranger(encoding, bytes).run();
}

std::vector<Lifetime> lifetimes_of(const Timeline& timeline, const Encoding& encoding, std::span<const Value> inputs,
                                   std::span<const Value> outputs) {
  std::vector<Lifetime> lifetimes(encoding.tensors.size());
  const auto use = [&](TensorId tensor, std::size_t step) {
    if (lifetimes[tensor].bytes == 0) lifetimes[tensor] = {encoding.tensors[tensor].padded_bytes(), step};
    lifetimes[tensor].last = step;
  };
  for (std::size_t level = 0; level < timeline.levels.size(); ++level) {
    for_each_tensor(encoding, timeline.levels[level], [&](TensorId tensor) { use(tensor, level + 1); });
  }
  for (const Value& x : outputs) use(x.tensor, timeline.levels.size() + 1);
  for (const Value& x : inputs) lifetimes[x.tensor].first = 0;
  for (const Timeline::Body& body : timeline.bodies) span_body(timeline, body, encoding, lifetimes);
  return lifetimes;
}

Levels take_iterations(Timeline timeline, Encoding& encoding) {
  if (timeline.bodies.empty()) return std::move(timeline.levels);
  check_dispatch_count(encoding);
  Levels levels;
  std::vector<std::size_t> starts;  // Where each of the timeline's levels has gone.
  auto body = timeline.bodies.begin();
  for (std::vector<std::size_t>& level : timeline.levels) {
    starts.push_back(levels.size());
    levels.push_back(std::move(level));
    for (; body != timeline.bodies.end() && body->end == starts.size(); ++body) {
      const Repetition& loop = encoding.loops[body->loop];
      if (loop.iterations == 1) continue;
      const Levels even(levels.begin() + static_cast<std::ptrdiff_t>(starts[body->first]), levels.end());
      const Levels odd = swapped(even, loop, encoding);
      for (std::int64_t iteration = 1; iteration < loop.iterations; ++iteration) {
        const Levels& next = iteration % 2 == 0 ? even : odd;
        levels.insert(levels.end(), next.begin(), next.end());
      }
    }
  }
  return levels;
}

}  // namespace hekla

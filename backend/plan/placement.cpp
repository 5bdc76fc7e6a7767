#include "backend/plan/placement.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "backend/execution/split_axes.hpp"
#include "backend/execution/symbols.hpp"
#include "backend/plan/nesting.hpp"
#include "backend/plan/pacing.hpp"
#include "backend/plan/prologues.hpp"
#include "backend/plan/ranges.hpp"
#include "backend/plan/timeline.hpp"

namespace hekla {
namespace {

// Work that starts early runs beside other work, so it waits only if that saves more than this part of the memory.
constexpr std::uint64_t worth_waiting = 10;

void encode_operation(const Program& program, const Operation& operation, Encoder& encoder) {
  const Node* const source = operation.sources.empty() ? nullptr : operation.sources[0];
  if (program.symbols != nullptr) program.symbols->blame(source);
  encoder.move_to(program.loop_of(operation));
  try {
    encode_in_parts(encoder, operation);
  } catch (const Error& error) {
    if (source == nullptr) throw;
    fail_in(describe(*source), error);
  }
}

Encoding encode(const Program& program, Work work, const Capabilities& capabilities) {
  const std::vector<std::size_t>& live = work.live;
  Encoding encoding{.tensors = std::move(work.tensors)};
  encoding.dispatches.reserve(live.size());
  if (program.loops.size() > 1) {
    for (const Loop& loop : program.loops)
      encoding.loops.push_back({.parent = loop.parent, .iterations = loop.iterations});
    for (TensorId id = 0; id < program.tensor_count(); ++id) encoding.tensor_loops.push_back(program.slot(id).loop);
  }
  std::map<TensorId, std::size_t> last_writers;
  for (const std::size_t index : live) {
    for (const Value& y : program.operation(index).outputs) {
      if (encoding.tensors[y.tensor].staging) last_writers[y.tensor] = index;
    }
  }
  for (std::size_t stage = 0; const std::size_t index : live) {
    if (!work.stages.empty() && std::exchange(stage, work.stages[index]) != work.stages[index])
      encoding.stage_starts.push_back(encoding.dispatches.size());
    const Operation& operation = program.operation(index);
    Encoder encoder(operation, capabilities, encoding);
    encode_operation(program, operation, encoder);
    for (const Value& y : operation.outputs) {
      if (!encoding.tensors[y.tensor].staging || last_writers[y.tensor] != index) continue;
      encoder.move_to(program.slot(y.tensor).loop);
      encoder.pack(y.tensor);
    }
  }
  return encoding;
}

/// Only encoding shows which kernels cannot write their images, so it is done again until none is left.
Encoding encode(Program& program, Work work, const PlanOptions& options) {
  std::vector<DeviceTensor>& tensors = work.tensors;
  if (options.storage == Storage::buffer) {
    // Both fusions put the operations in an order that knows no stages.
    const bool fuses = work.stages.empty();
    if (fuses) fuse_prologues(program, work.live, tensors, options.capabilities);
    nest_tensors(program, work.live, tensors, options.capabilities);
    const auto encode_all = [&](Work own) { return encode(program, std::move(own), options.capabilities); };
    return fuses ? encode_with_fused_ranges(program, std::move(work), options.capabilities, encode_all)
                 : encode_all(std::move(work));
  }

  choose_images(program, options.capabilities, tensors);
  const auto stage = [&](TensorId id) {
    if (tensors[id].image && !tensors[id].staging) {
      tensors[id].staging = tensors.size();
      tensors.push_back({.storage = tensors[id].storage, .count = tensors[id].count, .half = tensors[id].half});
    }
    return tensors[id].staging.value_or(id);
  };
  if (program.observed) {
    for (auto& [name, x] : *program.observed) x.tensor = stage(x.tensor);
  }
  while (true) {
    Encoding encoding = encode(program, work, options.capabilities);
    const std::size_t before = tensors.size();
    for (const Dispatch& dispatch : encoding.dispatches) {
      for (const Binding& binding : dispatch.bindings) {
        if (binding.needs_staging) stage(binding.tensor);
      }
    }
    if (tensors.size() == before) return encoding;
  }
}

std::map<std::string_view, Value> written_among(std::map<std::string_view, Value> values, const Encoding& encoding) {
  std::vector<bool> written(encoding.tensors.size());
  for (const Dispatch& dispatch : encoding.dispatches) {
    for (const Binding& binding : dispatch.bindings)
      written[binding.tensor] = written[binding.tensor] || binding.written;
  }
  std::erase_if(values, [&](const auto& named) { return !written[named.second.tensor]; });
  return values;
}

/// What each tensor would take of the arena: nothing for weights, carried tensors and error flags.
std::vector<std::uint64_t> arena_sizes(const Program& program, const Encoding& encoding, std::uint64_t guard_bytes) {
  std::vector<std::uint64_t> sizes;
  sizes.reserve(encoding.tensors.size());
  for (TensorId id = 0; id < encoding.tensors.size(); ++id) {
    const bool elsewhere =
        id < program.tensor_count() && (program.slot(id).is_folded() || program.slot(id).is_carried());
    sizes.push_back(elsewhere ? 0 : encoding.tensors[id].padded_bytes() + guard_bytes);
  }
  for (const ErrorFlag& error_flag : encoding.error_flags) sizes[error_flag.tensor] = 0;
  return sizes;
}

/// One order of the dispatches, and what it asks of memory.
struct Proposal {
  Timeline timeline;
  std::vector<TensorId> weights;
  std::vector<TensorId> activations;
  std::vector<Lifetime> lifetimes;  ///< Of the activations.
  std::map<TensorId, Lifetime> images;
  std::uint64_t live_bytes = 0;
};

Proposal propose(Timeline timeline, const Program& program, const Plan& plan, std::span<const std::uint64_t> sizes) {
  Values leaving = plan.outputs;
  for (const Value& x : std::views::values(plan.observed)) leaving.push_back(x);
  const std::vector<Lifetime> lifetimes = lifetimes_of(timeline, plan.encoding, plan.inputs, leaving);
  Proposal proposal{.timeline = std::move(timeline)};
  for (TensorId id = 0; id < lifetimes.size(); ++id) {
    const auto [bytes, first, last] = lifetimes[id];
    if (bytes == 0) continue;
    if (plan.encoding.tensors[id].image) {
      proposal.images[id] = lifetimes[id];
    } else if (sizes[id] > 0) {
      proposal.activations.push_back(id);
      proposal.lifetimes.push_back({.bytes = sizes[id], .first = first, .last = last});
    } else if (id < program.tensor_count() && program.slot(id).is_folded() &&
               first <= proposal.timeline.levels.size()) {
      proposal.weights.push_back(id);
    }
  }
  std::vector<Lifetime> all = proposal.lifetimes;
  std::ranges::copy(std::views::values(proposal.images), std::back_inserter(all));
  proposal.live_bytes = peak_bytes(all);
  return proposal;
}

}  // namespace

Plan place_work(Program& program, Work work, const PlanOptions& options) {
  Plan plan{.inputs = program.inputs, .outputs = program.outputs, .bands = work.bands};
  plan.encoding = encode(program, std::move(work), options);
  for (Dispatch& dispatch : plan.encoding.dispatches) pace(dispatch, options.capabilities, options.submission_seconds);
  if (program.observed) plan.observed = written_among(*program.observed, plan.encoding);

  const std::vector<std::uint64_t> sizes = arena_sizes(program, plan.encoding, options.guard_bytes);
  Proposal early = propose(arrange(plan.encoding), program, plan, sizes);
  Proposal late = propose(arrange(plan.encoding, sizes), program, plan, sizes);
  Proposal& chosen = late.live_bytes + late.live_bytes / worth_waiting < early.live_bytes ? late : early;

  SplitArena arena = pack_in_buffers(chosen.lifetimes, options.memory.buffer_bytes);
  for (std::size_t index = 0; index < chosen.activations.size(); ++index) {
    plan.arena_places.emplace_hint(plan.arena_places.end(), chosen.activations[index], arena.places[index]);
  }
  plan.arena_buffers = std::move(arena.buffers);
  plan.images = share_images(plan.encoding.tensors, chosen.images);
  plan.live_bytes = chosen.live_bytes;
  plan.weights = std::move(chosen.weights);
  plan.levels = take_iterations(std::move(chosen.timeline), plan.encoding);
  return plan;
}

}  // namespace hekla

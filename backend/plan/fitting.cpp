#include "backend/plan/fitting.hpp"

#include <algorithm>
#include <utility>

#include "backend/base/formatted.hpp"
#include "backend/plan/bands.hpp"
#include "backend/plan/placement.hpp"

namespace hekla {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;

std::uint64_t less_by(std::uint64_t bytes, std::uint64_t taken) { return bytes - std::min(bytes, taken); }

/// What a program's work holds on the device, if no two tensors share memory.
struct Needs {
  std::uint64_t activations = 0;
  std::uint64_t weights = 0;
  /// What passes between segments, and so is an activation outside the arena.
  std::uint64_t carried = 0;
  bool oversized = false;
};

Needs needs_of(const Program& program, const Work& work, std::uint64_t buffer_bytes) {
  std::vector<bool> used(program.tensor_count());
  for (const std::size_t index : work.live) {
    const Operation& operation = program.operation(index);
    operation.for_each_read([&](const Value& x) { used[x.tensor] = true; });
    for (const Value& y : operation.outputs) used[y.tensor] = true;
  }
  std::vector<bool> state(program.tensor_count());
  for (const Value& x : program.inputs) state[x.tensor] = true;
  for (const Cache& cache : program.caches) state[program.outputs[cache.output].tensor] = true;
  Needs needs;
  for (TensorId id = 0; id < program.tensor_count(); ++id) {
    const DeviceTensor& tensor = work.tensors[id];
    if (program.slot(id).is_carried()) {
      needs.carried += state[id] ? 0 : tensor.padded_bytes();
    } else if (used[id]) {
      (program.slot(id).is_folded() ? needs.weights : needs.activations) += tensor.padded_bytes();
      needs.oversized = needs.oversized || (!program.slot(id).is_folded() && is_oversized(tensor, buffer_bytes));
    }
  }
  return needs;
}

/// A plan, and the program that it is for.
struct Attempt {
  Program program;
  Plan plan;
};

class Fitter {
 public:
  Fitter(const Program& program, const Work& work, PlanOptions options, std::uint64_t room)
      : program_(program),
        work_(work),
        options_(std::move(options)),
        room_(room),
        finder_(program, work, options_.memory.buffer_bytes) {}

  /// The first attempt that has room, or else the smallest.
  Attempt run(bool oversized) && {
    if (!oversized && fits(work_, program_)) return *std::move(best_);
    // Images are too small to be worth dividing, and take more memory than buffers.
    if (std::exchange(options_.storage, Storage::buffer) == Storage::image && !oversized && fits(work_, program_))
      return *std::move(best_);
    std::vector<Chains> candidates;
    for (const std::uint64_t threshold : finder_.thresholds()) {
      Chains chains = finder_.cut(threshold);
      if (!candidates.empty() && candidates.back().banded == chains.banded) continue;
      const bool divides = oversized || std::ranges::count(chains.banded, true) > 0;
      // Nesting may halve the estimate.
      if (divides && chains.most_whole_bytes() / 2 <= room_ && fits(banding(chains, room_))) return *std::move(best_);
      candidates.push_back(std::move(chains));
    }
    fits(most_frugal(std::move(candidates)));
    return std::move(best_).value();
  }

 private:
  [[nodiscard]] Banding banding(Chains chains, std::uint64_t room) const {
    return {program_, work_, std::move(chains), room, options_.memory.buffer_bytes};
  }

  /// It does not depend on the limit, so a limit of what it takes is always enough.
  [[nodiscard]] Banding most_frugal(std::vector<Chains> candidates) const {
    std::ranges::stable_sort(candidates, {}, &Chains::most_whole_bytes);
    std::optional<Banding> least;
    for (Chains& chains : candidates) {
      if (least && chains.most_whole_bytes() >= least->bytes()) break;
      if (Banding other = banding(std::move(chains), 0); !least || other.bytes() < least->bytes())
        least.emplace(std::move(other));
    }
    return std::move(least).value();
  }

  bool fits(const Banding& banding) {
    Program program = program_;
    Work work = banding.add_to(program);
    return fits(std::move(work), std::move(program));
  }

  bool fits(Work work, Program program) {
    Plan plan = place_work(program, std::move(work), options_);
    if (!best_ || plan.activation_bytes() < best_->plan.activation_bytes())
      best_ = {std::move(program), std::move(plan)};
    return best_->plan.activation_bytes() <= room_;
  }

  const Program& program_;
  const Work& work_;
  PlanOptions options_;
  std::uint64_t room_;
  ChainFinder finder_;
  std::optional<Attempt> best_;
};

}  // namespace

Plan fit_in_memory(Program& program, Work work, const PlanOptions& options) {
  const MemoryLimits& limits = options.memory;
  const Needs needs = needs_of(program, work, limits.buffer_bytes);
  const std::uint64_t allowed = less_by(limits.activation_bytes, needs.carried);
  // The driver needs a little of what is free. Since weights may share memory, only all of it is a reason to refuse.
  const std::uint64_t room = std::min(allowed, less_by(limits.free_bytes - limits.free_bytes / 16, needs.weights));

  Plan plan;
  // Most plans fit by far, whatever scratch their kernels add, and so need no copy of the program for a second attempt.
  if (!needs.oversized && 8 * needs.activations + 64 * mebibyte <= room) {
    plan = place_work(program, std::move(work), options);
  } else {
    Attempt best = Fitter(program, work, options, room).run(needs.oversized);
    program = std::move(best.program);
    plan = std::move(best.plan);
  }
  const std::uint64_t bytes = plan.activation_bytes();
  if (bytes > std::min(allowed, limits.free_bytes)) {
    const bool limited = allowed <= limits.free_bytes;
    const std::uint64_t least = bytes + needs.carried;
    throw Error(formatted("the activations need at least {} bytes ({} MiB), and {} is {} bytes", least,
                          divide_up(least, mebibyte), limited ? "the memory limit" : "the device's free memory",
                          limited ? limits.activation_bytes : limits.free_bytes),
                Cause::out_of_memory);
  }
  plan.room = std::max(room, bytes);
  return plan;
}

}  // namespace hekla

#include <algorithm>
#include <ranges>

#include "ops/elementwise/elementwise.hpp"
#include "ops/passes/match.hpp"
#include "ops/passes/passes.hpp"

namespace hekla {
namespace {

// Past these a kernel takes long to compile and runs out of registers.
constexpr std::size_t most_operands = 12;
constexpr std::size_t most_terms = 128;

class Fuser {
 public:
  Fuser(Program& program, const Capabilities& capabilities)
      : program_(program), capabilities_(capabilities), uses_(program.use_counts()), depths_(uses_.size()) {}

  void run() {
    const std::vector<std::size_t> live = program_.live_operations();
    for (const std::size_t index : live) {
      const Operation& operation = program_.operation(index);
      operation.for_each_read([&](const Value& x) {
        for (const Value& y : operation.outputs) depths_[y.tensor] = std::max(depths_[y.tensor], depths_[x.tensor] + 1);
      });
    }
    // From the end, so that a value used twice within one expression has only one reader by the time it is reached.
    for (const std::size_t index : live | std::views::reverse) {
      Operation& operation = program_.operation(index);
      if (uses_[operation.outputs[0].tensor] == 0) continue;
      while (operation.as<Elementwise>() != nullptr && (absorb(operation, true) || absorb(operation, false))) {
      }
    }
  }

 private:
  /// Takes in one producer of the given sort. The deepest goes first: the others then run beside its ancestors.
  bool absorb(Operation& operation, bool elementwise) {
    std::vector<Value> candidates;
    std::ranges::copy_if(operation.epilogue.operands, std::back_inserter(candidates), [&](const Value& x) {
      const Operation* const producer = uses_[x.tensor] == 1 && program_.is_whole(x) ? program_.producer(x) : nullptr;
      return producer != nullptr && (producer->as<Elementwise>() != nullptr) == elementwise;
    });
    if (candidates.size() > 1)
      std::ranges::stable_sort(candidates, std::greater(), [&](const Value& x) { return depths_[x.tensor]; });
    for (const Value& x : candidates) {
      const Operation* const producer = program_.producer(x);
      Operation fused = *producer;
      fused.outputs = operation.outputs;
      if (fused.epilogue.terms.empty()) fused.epilogue.add({.function = Function::result, .type = x.type});
      fused.epilogue.append(operation.epilogue, x.tensor, fused.epilogue.terms.size() - 1);
      if (!fits(fused)) continue;
      add_sources(fused, operation);
      count_uses(*producer, -1);
      count_uses(operation, -1);
      count_uses(fused, 1);
      operation = std::move(fused);
      return true;
    }
    return false;
  }

  void count_uses(const Operation& operation, int change) {
    for (const Value& x : operation.epilogue.operands) uses_[x.tensor] += change;
  }

  [[nodiscard]] bool fits(const Operation& operation) const {
    return operation.epilogue.operands.size() <= most_operands && operation.epilogue.terms.size() <= most_terms &&
           fits_bindings(program_, operation, capabilities_);
  }

  Program& program_;
  const Capabilities& capabilities_;
  std::vector<int> uses_;
  std::vector<std::size_t> depths_;
};

}  // namespace

void fuse_elementwise(Program& program, const Capabilities& capabilities) { Fuser(program, capabilities).run(); }

}  // namespace hekla

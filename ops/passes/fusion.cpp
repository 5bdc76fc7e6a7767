#include <algorithm>
#include <ranges>

#include "backend/graph/graph_limits.hpp"
#include "ops/elementwise/elementwise.hpp"
#include "ops/matmul/matmul.hpp"
#include "ops/normalize/softmax.hpp"
#include "ops/passes/match.hpp"
#include "ops/passes/passes.hpp"
#include "ops/raster/raster.hpp"
#include "ops/regroup.hpp"

namespace hekla {
namespace {

// Past these a kernel takes long to compile and runs out of registers.
constexpr std::size_t most_operands = 12;
constexpr std::size_t most_terms = 128;

/// Whether neighbouring elements of a view are neighbours in memory, or the same. A tiled copy transposes faster.
bool keeps_words(const Value& x) {
  const Runs runs = runs_of(x);
  return runs.empty() || always_equal(runs.back().stride, 1) || always_equal(runs.back().stride, 0);
}

/// Whether computing it again for each element that repeats it costs less than its dispatch: a single number, which is
/// the same in all threads, or a few steps on int32, as zero points take.
bool is_free_to_repeat(const Operation& producer) {
  constexpr std::size_t few_terms = 5;
  const auto is_simple = [](const Term& term) {
    using enum Function;
    return !is_float(term.type) && (term.arguments.empty() || term.function == cast || term.function == add ||
                                    term.function == sub || term.function == mul);
  };
  const std::vector<Term>& terms = producer.epilogue.terms;
  return always_equal(producer.outputs[0].count(), 1) ||
         (producer.outputs[0].type == DataType::int32 && terms.size() <= few_terms &&
          std::ranges::all_of(terms, is_simple));
}

/// A copy or an elementwise operation as the latter, with its elements in the order in which `x` shows its result.
/// Where `x` repeats elements they are computed again, `most_repeats` times at most.
std::optional<Operation> as_seen_by(Operation producer, const Value& x, std::int64_t most_repeats) {
  if (producer.as<Raster>() != nullptr && producer.epilogue.terms.empty() && keeps_words(producer.inputs[0])) {
    producer.epilogue.read(std::exchange(producer.inputs, {})[0]);
    producer.primitive = std::make_shared<Elementwise>();
    most_repeats = max_elements;
  }
  if (producer.as<Elementwise>() == nullptr || !keeps_words(x) ||
      x.count().upper_bound() > most_repeats * distinct_count(x).upper_bound())
    return std::nullopt;
  for (Value& operand : producer.epilogue.operands) {
    const std::optional<Value> seen = seen_through(x, operand);
    if (!seen) return std::nullopt;
    operand = *seen;
  }
  return producer;
}

/// An elementwise operation with its elements in the order in which its operand `x` lies in memory.
std::optional<Operation> in_order_of(const Program& program, Operation operation, const Value& x) {
  constexpr std::int64_t word_lanes = 8;
  const Shape order = memory_order(x);
  const Runs runs = runs_of(x);
  if (runs.empty() || !always_equal(runs.back().stride, 1) || !always_multiple(runs.back().size, word_lanes) ||
      !program.is_whole(permute(x, order)))
    return std::nullopt;
  for (Values* const values : {&operation.outputs, &operation.epilogue.operands}) {
    for (Value& y : *values) {
      const std::optional<Value> ordered = regrouped(y, x.shape, order);
      if (!ordered) return std::nullopt;
      y = *ordered;
    }
  }
  return operation;
}

class Fuser {
 public:
  Fuser(Program& program, const Capabilities& capabilities)
      : program_(program), capabilities_(capabilities), uses_(program.use_counts()), depths_(uses_.size()) {}

  void run() {
    const std::vector<std::size_t> live = program_.live_operations();
    for (const std::size_t index : live) {
      const Operation& operation = program_.operation(index);
      if (operation.as<Softmax>() != nullptr) scores_.insert(operation.inputs[0].tensor);
      operation.for_each_read([&](const Value& x) {
        for (const Value& y : operation.outputs) depths_[y.tensor] = std::max(depths_[y.tensor], depths_[x.tensor] + 1);
      });
    }
    // Of two branches that meet, one must be stored. Codes are the least to store, so they are crossed last.
    fuse_all(live);
    crosses_codes_ = true;
    if (met_codes_) fuse_all(live);
  }

 private:
  void fuse_all(std::span<const std::size_t> live) {
    // From the end, so that a value used twice within one expression has only one reader by the time it is reached.
    for (const std::size_t index : live | std::views::reverse) {
      Operation& operation = program_.operation(index);
      if (uses_[operation.outputs[0].tensor] == 0) continue;
      while (operation.as<Elementwise>() != nullptr && (absorb_terms(operation) || absorb_primitive(operation))) {
      }
    }
  }

  [[nodiscard]] bool is_candidate(const Value& x) {
    const Operation* const producer = uses_[x.tensor] == 1 ? program_.producer(x) : nullptr;
    if (producer == nullptr) return false;
    const std::vector<Term>& terms = producer->epilogue.terms;
    const bool waits = !crosses_codes_ && !terms.empty() && terms.back().function == Function::quantize &&
                       !always_equal(producer->outputs[0].count(), 1);
    met_codes_ = met_codes_ || waits;
    return !waits;
  }

  /// The operands that nothing else reads, and that one operation makes. The deepest goes first: the others then run
  /// beside its ancestors. Before a softmax a matmul does, since both may become attention.
  [[nodiscard]] Values candidates_of(const Operation& operation) {
    Values candidates;
    std::ranges::copy_if(operation.epilogue.operands, std::back_inserter(candidates),
                         [&](const Value& x) { return is_candidate(x); });
    const auto urgency = [&](const Value& x) {
      const bool scores =
          scores_.contains(operation.outputs[0].tensor) && program_.producer(x)->as<MatMul>() != nullptr;
      return std::pair(scores, depths_[x.tensor]);
    };
    if (candidates.size() > 1) std::ranges::stable_sort(candidates, std::greater(), urgency);
    return candidates;
  }

  /// Takes in one elementwise operation or copy, in whatever order its result is read.
  bool absorb_terms(Operation& operation) {
    return std::ranges::any_of(candidates_of(operation), [&](const Value& x) {
      const Operation& producer = *program_.producer(x);
      if (producer.as<Elementwise>() != nullptr && program_.is_whole(x)) return fuse(operation, producer, operation, x);
      if (producer.as<Elementwise>() == nullptr && producer.as<Raster>() == nullptr) return false;
      // A mask stays a tensor, so that attention can drop it whole once it has found its structure.
      const std::int64_t repeats = is_free_to_repeat(producer) ? max_elements : 2;
      const std::optional<Operation> seen =
          as_seen_by(producer, x, scores_.contains(operation.outputs[0].tensor) ? 1 : repeats);
      return seen && fuse(operation, *seen, operation, x);
    });
  }

  /// Becomes the epilogue of one other primitive, which writes in another order if its result is read so.
  bool absorb_primitive(Operation& operation) {
    return std::ranges::any_of(candidates_of(operation), [&](const Value& x) {
      const Operation& producer = *program_.producer(x);
      if (producer.as<Elementwise>() != nullptr) return false;
      if (program_.is_whole(x)) return fuse(operation, producer, operation, x);
      const std::optional<Operation> ordered = in_order_of(program_, operation, x);
      return ordered && fuse(operation, producer, *ordered, x);
    });
  }

  /// Puts in `place` the producer of `x`, followed by `reader`, if that fits.
  bool fuse(Operation& place, const Operation& producer, const Operation& reader, const Value& x) {
    Operation fused = producer;
    fused.outputs = reader.outputs;
    if (fused.epilogue.terms.empty()) fused.epilogue.add({.function = Function::result, .type = x.type});
    fused.epilogue.append(reader.epilogue, x.tensor, fused.epilogue.terms.size() - 1);
    if (!fits(fused)) return false;
    add_sources(fused, reader);
    count_uses(producer, -1);
    count_uses(reader, -1);
    count_uses(fused, 1);
    place = std::move(fused);
    return true;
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
  std::set<TensorId> scores_;  ///< What a softmax reads.
  bool crosses_codes_ = false;
  bool met_codes_ = false;
};

}  // namespace

void fuse_elementwise(Program& program, const Capabilities& capabilities) { Fuser(program, capabilities).run(); }

}  // namespace hekla

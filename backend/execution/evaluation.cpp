// The CPU reference of a program.

#include <algorithm>
#include <map>
#include <unordered_map>

#include "backend/base/fail.hpp"
#include "backend/execution/expression_reference.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/execution/loop_edge.hpp"
#include "backend/graph/graph.hpp"

namespace hekla {
namespace {

// Working out a value keeps the constants up to this size that it passes, so that a chain of them is walked once.
constexpr std::int64_t kept_on_the_way = 64;

bool has_data(const Slot& slot) { return slot.data.has_value(); }

/// The primitive's results, the first after its epilogue.
std::vector<Tensor> results_of(const Operation& step, std::span<const Tensor> operands) {
  const auto result = std::ranges::find(step.epilogue.terms, Function::result, &Term::function);
  if (result == step.epilogue.terms.end()) return step.primitive->evaluate(step, operands);
  Operation unfused{.primitive = step.primitive, .inputs = step.inputs, .outputs = step.outputs};
  unfused.outputs[0].type = result->type;
  std::vector<Tensor> results = step.primitive->evaluate(unfused, operands.first(step.inputs.size()));
  results[0] =
      evaluate_expression(step.epilogue, operands.subspan(step.inputs.size()), step.outputs[0].shape, results[0]);
  return results;
}

/// Runs operations, and keeps each tensor until its last reader has run, or to the end if a loop reads it.
class Evaluation {
 public:
  Evaluation(const Program& program, const Program::Checkpoint& checkpoint)
      : program_(program), checkpoint_(checkpoint) {}

  std::vector<Tensor> run(std::span<const std::size_t> order, std::span<const Value> wanted) {
    for (const Value& x : wanted) ++entries_[x.tensor].readers;
    for (const std::size_t index : order) {
      const Operation& step = program_.operation(index);
      step.for_each_read([&](const Value& x) { ++entries_[x.tensor].readers; });
      bodies_[program_.loop_of(step)].push_back(&step);
    }
    run_body(0, 0);
    std::vector<Tensor> tensors;
    tensors.reserve(wanted.size());
    for (const Value& x : wanted) tensors.push_back(read(x));
    return tensors;
  }

 private:
  struct Entry {
    Tensor whole;
    std::span<std::byte> bytes;
    int readers = 0;
  };

  void run_body(LoopId loop, std::int64_t iteration) {
    for (const Operation* const step : bodies_[loop]) {
      const LoopEdge* const edge = program_.edge(*step);
      if (edge == nullptr || edge->role() == LoopEdge::Role::enter) {
        apply(*step);
      } else if (edge->role() == LoopEdge::Role::fetch) {
        write(step->outputs[0], read(pick(step->inputs[0], 0, iteration)));
      } else {
        take_iterations(*step, *edge);
      }
    }
  }

  void take_iterations(const Operation& leave, const LoopEdge& edge) {
    const LeavingInputs inputs(leave);
    ++depth_;
    for (std::int64_t iteration = 0; iteration < program_.loops[edge.loop()].iterations; ++iteration) {
      run_body(edge.loop(), iteration);
      for (std::size_t index = 0; index < leave.outputs.size(); ++index) {
        const Value& y = leave.outputs[index];
        write(index < edge.lasts() ? y : pick(y, 0, iteration), read(inputs.results[index]));
      }
      // Copies, because the next iteration writes a tensor of several parts in place.
      std::vector<Tensor> nexts;
      nexts.reserve(inputs.nexts.size());
      for (const Value& x : inputs.nexts) nexts.push_back(read(x).clone());
      for (std::size_t index = 0; index < nexts.size(); ++index) write(inputs.states[index], nexts[index]);
    }
    --depth_;
  }

  void apply(const Operation& step) {
    if (checkpoint_) checkpoint_();
    try {
      std::vector<Tensor> operands;
      step.for_each_read([&](const Value& x) { operands.push_back(read(x)); });
      const std::vector<Tensor> results = results_of(step, operands);
      for (std::size_t output = 0; output < results.size(); ++output) write(step.outputs[output], results[output]);
    } catch (const Error& error) {
      if (step.sources.empty()) throw;
      fail_in(describe(*step.sources[0]), error);
    }
  }

  Tensor read(const Value& x) {
    const std::optional<Tensor>& given = program_.slot(x.tensor).data;
    Entry& entry = entries_[x.tensor];
    Tensor part = read_view(given ? *given : entry.whole, x);
    if (depth_ == 0 && --entry.readers == 0) entries_.erase(x.tensor);
    return part;
  }

  void write(const Value& x, const Tensor& part) {
    Entry& entry = entries_[x.tensor];
    if (program_.is_whole(x)) {
      entry.whole = part;
      return;
    }
    if (entry.bytes.empty()) {
      const std::int64_t count = program_.slot(x.tensor).count;
      const auto owner = std::make_shared<std::vector<std::byte>>(size_of(x.type, count));
      entry.bytes = *owner;
      entry.whole = Tensor(x.type, {count}, entry.bytes, owner);
    }
    write_view(part, x, entry.bytes);
  }

  const Program& program_;
  const Program::Checkpoint& checkpoint_;
  std::unordered_map<TensorId, Entry> entries_;
  std::map<LoopId, std::vector<const Operation*>> bodies_;
  int depth_ = 0;
};

/// The words from which a digest is made.
class Recipe {
 public:
  void add(std::uint64_t word) { words_.push_back(word); }
  void add(const Digest& digest) { words_.insert(words_.end(), digest.begin(), digest.end()); }
  void add(const Value& x) {
    words_.insert(words_.end(), {static_cast<std::uint64_t>(x.type), x.shape.size()});
    words_.insert(words_.end(), x.shape.begin(), x.shape.end());
    words_.insert(words_.end(), x.strides.begin(), x.strides.end());
    add(static_cast<std::uint64_t>(x.offset));
  }
  [[nodiscard]] Digest digest() const { return digest_of(std::as_bytes(std::span(words_))); }

 private:
  std::vector<std::uint64_t> words_;
};

Digest identity_of_data(const Slot& slot) {
  const std::span<const std::byte> bytes = slot.data->bytes();
  const Digest content = slot.in_model ? Digest{0, reinterpret_cast<std::uintptr_t>(bytes.data())} : digest_of(bytes);
  const std::array words{static_cast<std::uint64_t>(slot.type), static_cast<std::uint64_t>(slot.count), content[0],
                         content[1]};
  return digest_of(std::as_bytes(std::span(words)));
}

}  // namespace

std::vector<Tensor> Program::evaluate(std::span<const Value> values, const Checkpoint& checkpoint) const {
  return Evaluation(*this, checkpoint).run(ancestors(values, has_data), values);
}

Tensor Program::value_of(const Value& x, const Checkpoint& checkpoint) {
  const Slot& known = slots_[x.tensor];
  if (!known.data) {
    std::vector wanted{dense_view(x.tensor, x.type, {known.count})};
    const std::vector<std::size_t> order = ancestors(wanted, has_data);
    for (const std::size_t index : order) {
      operations_[index].for_each_read([&](const Value& read) {
        const Slot& passed = slots_[read.tensor];
        if (passed.data || !passed.constant || !passed.count.is_fixed() || passed.count > kept_on_the_way) return;
        wanted.push_back(dense_view(read.tensor, read.type, {passed.count}));
      });
    }
    std::vector<Tensor> found = Evaluation(*this, checkpoint).run(order, wanted);
    for (std::size_t index = 0; index < found.size(); ++index) {
      slots_[wanted[index].tensor].data = std::move(found[index]);
    }
  }
  return read_view(*known.data, x);
}

Digest Program::identity(TensorId tensor) const {
  std::unordered_map<TensorId, Recipe> recipes;
  const auto digest = [&](TensorId id) {
    return slots_[id].data ? identity_of_data(slots_[id]) : recipes[id].digest();
  };
  if (slots_[tensor].data) return digest(tensor);
  const std::array root{Value{.tensor = tensor}};
  for (const std::size_t index : ancestors(root, has_data)) {
    const Operation& step = operations_[index];
    Recipe recipe;
    recipe.add(digest_of(step.primitive->describe() + step.epilogue.signature()));
    step.for_each_read([&](const Value& x) {
      recipe.add(digest(x.tensor));
      recipe.add(x);
    });
    for (const Value& x : step.outputs) {
      recipe.add(x);
      recipes[x.tensor].add(recipe.digest());
    }
  }
  return digest(tensor);
}

}  // namespace hekla

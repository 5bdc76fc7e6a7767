#include "backend/execution/program.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "backend/base/fail.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/graph/graph.hpp"

namespace hekla {
namespace {

// A constant is folded unless that makes it much larger than what it is made from, which padding does not.
constexpr std::int64_t always_folded = 4096;
constexpr std::int64_t most_growth = 8;

bool has_data(const Slot& slot) { return slot.data.has_value(); }

bool is_huge(double value) { return std::isfinite(value) && std::abs(value) > half_limit; }

bool passes_on_huge(const Program& program, const Operation& operation) {
  const std::vector<Term>& terms = operation.epilogue.terms;
  if (terms.empty()) return operation.primitive->moves_elements() && program.slot(operation.inputs[0].tensor).huge;
  constexpr std::array taming{Function::sqrt, Function::log,  Function::sin, Function::cos,
                              Function::atan, Function::tanh, Function::erf};
  if (!is_float(terms.back().type) || std::ranges::count(taming, terms.back().function) > 0) return false;
  return std::ranges::any_of(terms, is_huge, &Term::real) ||
         std::ranges::any_of(operation.epilogue.operands, [&](const Value& x) { return program.slot(x.tensor).huge; });
}

std::string view_signature(const Value& x) {
  return std::format("{}{}+{}", to_string(x.shape), to_string(x.strides), x.offset);
}

/// The reference's tensors, each kept until its last reader has run.
class Workspace {
 public:
  explicit Workspace(const Program& program) : program_(program) {}

  void expect_read(const Value& x) { ++entries_[x.tensor].readers; }

  Tensor read(const Value& x) {
    const std::optional<Tensor>& given = program_.slot(x.tensor).data;
    Entry& entry = entries_[x.tensor];
    Tensor part = read_view(given ? *given : entry.whole, x);
    if (--entry.readers == 0) entries_.erase(x.tensor);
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
      const auto owner = std::make_shared<std::vector<std::byte>>(count * size_of(x.type));
      entry.bytes = *owner;
      entry.whole = Tensor(x.type, {count}, entry.bytes, owner);
    }
    write_view(part, x, entry.bytes);
  }

 private:
  struct Entry {
    Tensor whole;
    std::span<std::byte> bytes;
    int readers = 0;
  };
  const Program& program_;
  std::unordered_map<TensorId, Entry> entries_;
};

}  // namespace

Value Program::add_input(DataType type, const Shape& shape) {
  const Value x = add_tensor(type, shape);
  slots_.back().constant = slots_.back().folded = x.count() == 0;
  return inputs.emplace_back(x);
}

Value Program::add_constant(const Tensor& tensor, bool in_model) {
  Value x = add_tensor(tensor.type(), tensor.shape());
  slots_.back().data = tensor;
  slots_.back().in_model = in_model;
  if (is_float(x.type) && x.count() <= small_constant) {
    slots_.back().huge = std::ranges::any_of(reals_of(tensor), is_huge);
  }
  return x;
}

Value Program::add_tensor(DataType type, const Shape& shape) {
  Slot slot{.type = type, .count = element_count(shape), .constant = true, .folded = true, .wide = widen};
  if (slot.count == 0) slot.data = Tensor(type, shape, {});
  slots_.push_back(std::move(slot));
  return dense_view(static_cast<TensorId>(slots_.size() - 1), type, shape);
}

void Program::add(Operation operation) {
  if (std::ranges::all_of(operation.outputs, [](const Value& x) { return x.count() == 0; })) return;
  if (operation.sources.empty() && source != nullptr) operation.sources = {source};
  const std::vector<Value> reads = operation.reads();
  for (const Value& output : operation.outputs) {
    Slot& made = slots_[output.tensor];
    made.producers.push_back(operations_.size());
    made.huge = made.huge || passes_on_huge(*this, operation);
    for (const Value& x : reads) {
      const Slot& read = slots_[x.tensor];
      made.constant = made.constant && read.constant;
      made.folded = made.folded && read.folded;
      made.source_count += std::min(read.count, unbroadcast(x).count());
    }
    made.folded = made.folded && made.count <= std::max(always_folded, most_growth * made.source_count);
  }
  operations_.push_back(std::move(operation));
}

bool Program::is_whole(const Value& x) const { return x.count() == slots_[x.tensor].count && is_contiguous(x); }

const Operation* Program::producer(const Value& x) const {
  const Slot& made = slots_[x.tensor];
  if (made.folded || made.producers.size() != 1) return nullptr;
  const Operation& found = operations_[made.producers[0]];
  return found.outputs.size() == 1 && is_whole(found.outputs[0]) ? &found : nullptr;
}

std::vector<std::size_t> Program::ancestors(std::span<const Value> roots,
                                            const std::function<bool(const Slot&)>& given) const {
  struct Visit {
    std::size_t operation;
    bool ready;
  };
  std::vector<Visit> stack;
  const auto push_producers = [&](std::span<const Value> values) {
    for (const Value& x : values | std::views::reverse) {
      if (given(slots_[x.tensor])) continue;
      for (const std::size_t index : slots_[x.tensor].producers) stack.push_back({index, false});
    }
  };
  std::vector<std::size_t> order;
  std::unordered_set<std::size_t> seen;
  for (push_producers(roots); !stack.empty();) {
    const Visit visit = stack.back();
    stack.pop_back();
    if (visit.ready) {
      order.push_back(visit.operation);
    } else if (seen.insert(visit.operation).second) {
      stack.push_back({visit.operation, true});
      push_producers(operations_[visit.operation].epilogue.operands);
      push_producers(operations_[visit.operation].inputs);
    }
  }
  return order;
}

std::vector<std::size_t> Program::live_operations() const { return ancestors(outputs, &Slot::folded); }

std::vector<int> Program::use_counts() const {
  std::vector<int> counts(slots_.size());
  for (const Value& x : outputs) ++counts[x.tensor];
  for (const std::size_t index : live_operations()) {
    for (const Value& x : operations_[index].inputs) ++counts[x.tensor];
    for (const Value& x : operations_[index].epilogue.operands) ++counts[x.tensor];
  }
  return counts;
}

std::vector<Tensor> Program::evaluate(std::span<const Value> values) const {
  const std::vector<std::size_t> order = ancestors(values, has_data);
  Workspace workspace(*this);
  for (const Value& x : values) workspace.expect_read(x);
  for (const std::size_t index : order) {
    for (const Value& x : operations_[index].reads()) workspace.expect_read(x);
  }
  const auto read_all = [&](std::span<const Value> views) {
    std::vector<Tensor> tensors;
    for (const Value& x : views) tensors.push_back(workspace.read(x));
    return tensors;
  };
  for (const std::size_t index : order) {
    const Operation& step = operations_[index];
    try {
      const std::vector<Tensor> results = step.primitive->evaluate(step, read_all(step.reads()));
      for (std::size_t output = 0; output < results.size(); ++output) {
        workspace.write(step.outputs[output], results[output]);
      }
    } catch (const Error& error) {
      if (step.sources.empty()) throw;
      fail("{}: {}", describe(*step.sources[0]), error.what());
    }
  }
  return read_all(values);
}

Tensor Program::value_of(const Value& x) {
  Slot& known = slots_[x.tensor];
  if (!known.constant) return ask(x);
  if (!known.data) {
    const std::array whole{dense_view(x.tensor, x.type, {known.count})};
    known.data = evaluate(whole)[0];
  }
  return read_view(*known.data, x);
}

Digest Program::identity(TensorId tensor) const {
  std::unordered_map<TensorId, std::string> recipes;
  const auto digest = [&](TensorId id) {
    const Slot& known = slots_[id];
    if (!known.data) return digest_of(recipes[id]);
    const std::span<const std::byte> bytes = known.data->bytes();
    const Digest content =
        known.in_model ? Digest{0, reinterpret_cast<std::uintptr_t>(bytes.data())} : digest_of(bytes);
    return digest_of(std::format("{} {} {} {}", name_of(known.type), known.count, content[0], content[1]));
  };
  const std::array root{Value{.tensor = tensor}};
  for (const std::size_t index : ancestors(root, has_data)) {
    const Operation& step = operations_[index];
    std::string recipe = step.primitive->describe() + step.epilogue.signature();
    for (const Value& x : step.reads()) {
      const Digest read = digest(x.tensor);
      recipe += std::format(" {} {} {}", read[0], read[1], view_signature(x));
    }
    for (const Value& x : step.outputs) {
      recipe += std::format(" to {} {}", name_of(x.type), view_signature(x));
      recipes[x.tensor] += recipe;
    }
  }
  return digest(tensor);
}

}  // namespace hekla

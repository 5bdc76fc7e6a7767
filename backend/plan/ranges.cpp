#include "backend/plan/ranges.hpp"

#include <algorithm>
#include <map>

#include "backend/execution/range_finder.hpp"

namespace hekla {
namespace {

/// For each tensor whose range is found as it is stored, the operation that asks for it.
using FusedRanges = std::map<TensorId, std::size_t>;

/// Whether one operation makes the input, once in each run, and both it and the range are held as they are.
bool can_fuse_range(const Program& program, const Work& work, const Operation& finder) {
  const Value& x = finder.inputs[0];
  const auto is_plain = [&](const Value& own) {
    return work.tensors[own.tensor].storage == DataType::float32 && program.is_whole(own);
  };
  const Slot& slot = program.slot(x.tensor);
  return finder.epilogue.terms.empty() && is_plain(x) && is_plain(finder.outputs[0]) &&
         slot.residence == Residence::arena && program.loop_of(finder) == 0 && slot.producers.size() == 1 &&
         program.edge(program.operation(slot.producers[0])) == nullptr;
}

Work with_ranges(const Program& program, Work work, const FusedRanges& fused) {
  for (const auto& [tensor, index] : fused) work.tensors[tensor].range = program.operation(index).outputs[0].tensor;
  std::ranges::stable_partition(work.live, [&](std::size_t index) {
    const std::vector<Value>& inputs = program.operation(index).inputs;
    const auto found = inputs.empty() ? fused.end() : fused.find(inputs[0].tensor);
    return found != fused.end() && found->second == index;
  });
  return work;
}

/// Drops the tensors that some dispatch writes without widening their range. False if there are none.
bool drop_missed(FusedRanges& fused, const Encoding& encoding) {
  const std::size_t before = fused.size();
  for (const Dispatch& dispatch : encoding.dispatches) {
    for (const Binding& binding : dispatch.bindings) {
      const std::optional<TensorId>& range = encoding.tensors[binding.tensor].range;
      if (binding.written && range && std::ranges::count(dispatch.bindings, *range, &Binding::tensor) == 0)
        fused.erase(binding.tensor);
    }
  }
  return fused.size() < before;
}

}  // namespace

Encoding encode_with_fused_ranges(const Program& program, Work work, const Capabilities& capabilities,
                                  const std::function<Encoding(Work)>& encode) {
  // Every thread would need atomics of its own, or run code that has failed the self-test.
  if (!capabilities.subgroup_arithmetic || !capabilities.trusts("range.comp")) return encode(std::move(work));
  FusedRanges fused;
  for (const std::size_t index : work.live) {
    const Operation& operation = program.operation(index);
    if (operation.as<RangeFinder>() != nullptr && can_fuse_range(program, work, operation))
      fused.emplace(operation.inputs[0].tensor, index);
  }
  while (!fused.empty()) {
    Encoding encoding = encode(with_ranges(program, work, fused));
    if (!drop_missed(fused, encoding)) return encoding;
  }
  return encode(std::move(work));
}

}  // namespace hekla

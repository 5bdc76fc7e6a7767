#include "runtime/transfers.hpp"

namespace hekla {
namespace {

// A larger input may lie in mapped memory, which the device fetches faster than the host could send it.
constexpr std::uint64_t most_nearby_bytes = 32 << 10;
// Each store to the host's memory is a packet on the bus, unless neighbouring threads store neighbouring words.
constexpr std::uint64_t most_scattered_bytes = 8 << 10;
constexpr std::uint64_t most_streamed_bytes = 1 << 20;

struct Use {
  int writers = 0;
  bool read = false;
  bool from_matmul = false;
};

std::vector<Use> uses_of(const Encoding& encoding) {
  std::vector<Use> uses(encoding.tensors.size());
  for (const Dispatch& dispatch : encoding.dispatches) {
    for (const Binding& binding : dispatch.bindings) {
      Use& use = uses[binding.tensor];
      use.read = use.read || binding.read;
      use.writers += binding.written ? 1 : 0;
      use.from_matmul = use.from_matmul || (binding.written && dispatch.arithmetic > 0);
    }
  }
  return uses;
}

bool is_worth_writing_directly(const Program& program, TensorId tensor, const DeviceTensor& form, const Use& use) {
  // Narrower elements may be stored by atomics, which read too.
  if (use.writers == 0 || use.read || bits_of(form.storage) < 32) return false;
  if (form.bytes() <= most_scattered_bytes) return true;
  const bool in_order = use.writers == 1 && !use.from_matmul && program.producer({.tensor = tensor}) != nullptr;
  return in_order && form.bytes() <= most_streamed_bytes;
}

}  // namespace

Transfers plan_transfers(const Program& program, const Plan& plan, std::span<const Value> sent,
                         std::span<const TensorId> fetched, std::uint64_t guard_bytes) {
  const std::vector<DeviceTensor>& tensors = plan.encoding.tensors;
  const auto add = [&](Area& area, TensorId tensor, bool direct) {
    if (!area.tensors.try_emplace(tensor, area.bytes, tensors[tensor].bytes(), direct).second) return;
    area.bytes += round_up(tensors[tensor].padded_bytes() + guard_bytes, binding_alignment);
  };
  const std::vector<Use> uses = uses_of(plan.encoding);
  Transfers transfers;
  for (const Value& x : sent) {
    if (!plan.arena_places.contains(x.tensor)) continue;
    const bool small = tensors[x.tensor].bytes() <= most_nearby_bytes;
    add(small ? transfers.nearby : transfers.staged, x.tensor, small);
  }
  for (const TensorId tensor : fetched) {
    add(transfers.results, tensor,
        plan.arena_places.contains(tensor) &&
            is_worth_writing_directly(program, tensor, tensors[tensor], uses[tensor]));
  }
  for (const ErrorFlag& error_flag : plan.encoding.error_flags) add(transfers.results, error_flag.tensor, true);
  return transfers;
}

}  // namespace hekla
